"""Small upstreams with the names and the shape that the bundled modules depend on."""

from pathlib import PurePosixPath
from textwrap import dedent

ATTENTION = "cosmos_framework/model/attention"
HPU_BACKEND = "vllm_gaudi/v1/attention/backends/hpu_attn.py"
MOCK_CLIENT = "vllm/distributed/kv_transfer/kv_connector/v1/hf3fs/utils/hf3fs_mock_client.py"


def _packages(files):
    folders = {folder for path in files for folder in PurePosixPath(path).parents if folder.name}
    inits = {f"{folder}/__init__.py": "" for folder in folders}
    return inits | {path: dedent(text).lstrip() for path, text in files.items()}


_ATTENTION = {
    f"{ATTENTION}/__init__.py": """
        from cosmos_framework.model.attention.backends import choose_backend
        from cosmos_framework.model.attention.flash2.functions import flash2_attention

        def attention(query, key, value, **options):
            if not choose_backend(query.dtype, "cumulative_seqlen_Q" in options):
                raise ValueError("no compatible backend")
            return flash2_attention(query, key, value, **options)
        """,
    f"{ATTENTION}/backends.py": """
        from functools import lru_cache

        from cosmos_framework.model.attention.flash2.checks import flash2_attention_check

        CHECKS = {"flash2": flash2_attention_check}

        @lru_cache
        def choose_backend(dtype, packed):
            return [name for name, fits in CHECKS.items() if fits(dtype=dtype, is_varlen=packed)]
        """,
    f"{ATTENTION}/flash2/checks.py": """
        def flash2_attention_check(dtype, is_varlen):
            if is_varlen:
                return False  # banned
            return dtype.itemsize == 2
        """,
    f"{ATTENTION}/flash2/functions.py": """
        from flash_attn.flash_attn_interface import flash_attn_func, flash_attn_varlen_func

        from cosmos_framework.model.attention.flash2.checks import flash2_attention_check

        def flash2_attention(query, key, value, cumulative_seqlen_Q=None, max_seqlen_Q=0, **rest):
            packed = cumulative_seqlen_Q is not None
            assert flash2_attention_check(dtype=query.dtype, is_varlen=packed)
            scale = query.shape[-1] ** -0.5
            if not packed:
                out, sums, _ = flash_attn_func(query, key, value, scale)
                return out, sums.mT
            q = query[0]
            out, sums, _ = flash_attn_varlen_func(
                q=q, k=key[0], v=value[0], softmax_scale=scale, max_seqlen_q=max_seqlen_Q,
                cu_seqlens_q=cumulative_seqlen_Q, cu_seqlens_k=rest["cumulative_seqlen_KV"],
            )
            assert sums.dim() == 2
            return out[None], sums.mT[None]
        """,
}

_NVML_USERS = {
    "conftest.py": """
        def _get_available_gpus():
            import pynvml

            pynvml.nvmlInit()
            return pynvml.nvmlDeviceGetCount()
        """,
    "cosmos_framework/utils/device.py": """
        from contextlib import suppress

        import pynvml

        class Device:
            def __init__(self, index):
                self.handle = pynvml.nvmlDeviceGetHandleByIndex(index)

            def get_name(self):
                return pynvml.nvmlDeviceGetName(self.handle)

            def get_cpu_affinity(self):
                words = pynvml.nvmlDeviceGetCpuAffinity(self.handle, 1)
                return [cpu for cpu in range(64 * len(words)) if words[cpu // 64] >> cpu % 64 & 1]

        def get_gpu_architecture():
            with suppress(pynvml.NVMLError):
                pynvml.nvmlInit()
                print([Device(index).get_name() for index in range(pynvml.nvmlDeviceGetCount())])
            pynvml.nvmlShutdown()
            return "Other"

        def gpu0_has_80gb_or_less():
            with suppress(pynvml.NVMLError):
                return pynvml.nvmlDeviceGetMemoryInfo(Device(0).handle).total <= 80 << 30
        """,
    "cosmos_framework/utils/distributed.py": """
        import os

        import pynvml
        import torch.distributed as dist

        from cosmos_framework.utils.device import Device

        def init():
            pynvml.nvmlInit()
            os.sched_setaffinity(0, Device(int(os.environ["LOCAL_RANK"])).get_cpu_affinity())
            dist.init_process_group()
        """,
    "cosmos_framework/inference/args.py": """
        import pynvml

        def _get_device_memory_bytes():
            query = getattr(pynvml, "nvmlDeviceGetMemoryInfo_v2", pynvml.nvmlDeviceGetMemoryInfo)
            return query(pynvml.nvmlDeviceGetHandleByIndex(0)).total
        """,
    "cosmos_framework/inference/args_test.py": """
        from cosmos_framework.inference import args

        def test_get_nvml_error_types(monkeypatch):
            assert issubclass(args.pynvml.NVMLError_NotSupported, args.pynvml.NVMLError)
        """,
    "cosmos_framework/callbacks/device_monitor.py": """
        import os

        import pynvml

        def log_prof_data(rows, step):
            print(step, rows)

        class DeviceMonitor:
            def __init__(self, **options):
                self.options = options

            def on_train_start(self, model):
                self.device = pynvml.nvmlDeviceGetHandleByIndex(int(os.environ["LOCAL_RANK"]))

            def every_n_impl(self, *state):
                memory = pynvml.nvmlDeviceGetMemoryInfo(self.device)
                row = {f"nvml_{n}_gpu_mem_gb": getattr(memory, n) >> 30 for n in ("used", "free")}
                log_prof_data([row], state[-1])
        """,
}

COSMOS = _packages(_ATTENTION | _NVML_USERS)

GAUDI = _packages(
    {
        "vllm_gaudi/parent.py": """
            import habana_frameworks.torch

            class Parent:
                bridge = habana_frameworks.torch

                @staticmethod
                def get_supported_kernel_block_sizes():
                    return [128]
            """,
        HPU_BACKEND: """
            from vllm_gaudi.parent import Parent

            class HPUAttentionBackendV1(Parent):
                @staticmethod
                def get_supported_kernel_block_sizes():
                    return [128, 528, 768]

                @classmethod
                def get_preferred_block_size(cls, default):
                    return 128

                def get_head_sizes(self):
                    return [64, 128]
            """,
        "vllm/v1/worker/utils.py": """
            def select_common_block_size(size, backends):
                offered = backends[0].get_supported_kernel_block_sizes()
                if divisors := [kernel for kernel in offered if size % kernel == 0]:
                    return max(divisors)
                raise ValueError(size)
            """,
    }
)

VLLM = _packages(
    {
        MOCK_CLIENT: """
            import torch

            class Hf3fsClient:
                def __init__(self, path, size, page, entries):
                    self.disk, self.page = bytearray(size), page

                def _tensor_to_bytes(self, tensor):
                    return tensor.clone().numpy().tobytes()

                def batch_write(self, offsets, tensors, ready):
                    try:
                        torch.cuda.current_stream().wait_event(ready)
                        plain = [t.view(torch.int16) if t.itemsize == 2 else t for t in tensors]
                        pages = [self._tensor_to_bytes(tensor) for tensor in plain]
                    except Exception:
                        return [-1] * len(offsets)
                    return list(map(self._write, offsets, pages))

                def _write(self, at, data):
                    if len(data) != self.page or not 0 <= at <= len(self.disk) - self.page:
                        return -1
                    self.disk[at : at + self.page] = data
                    return self.page

                def batch_read(self, offsets, tensors):
                    for at, out in zip(offsets, tensors):
                        out[:] = torch.frombuffer(self.disk[at : at + self.page], dtype=out.dtype)
                    return [self.page] * len(offsets)
            """
    }
)
