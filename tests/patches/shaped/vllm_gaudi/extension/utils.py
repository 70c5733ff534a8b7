import torch


class ModuleFusedSDPA(torch.nn.Module):
    def __init__(self, kernel):
        super().__init__()
        self.kernel = kernel

    def forward(self, *arguments):
        return self.kernel.apply(*arguments)
