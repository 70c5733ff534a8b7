from types import SimpleNamespace

_CURRENT = []


class TorchairGraphConfig:
    def __init__(self, torchair_graph_config):
        self.enabled = torchair_graph_config["enabled"]


def init_ascend_config(vllm_config):
    graph = TorchairGraphConfig(vllm_config.additional_config["torchair_graph_config"])
    _CURRENT.append(SimpleNamespace(torchair_graph_config=graph))


def clear_ascend_config():
    _CURRENT.clear()


def get_ascend_config():
    return _CURRENT[0]
