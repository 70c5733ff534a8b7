import logging


def logger():
    return logging.getLogger("vllm")
