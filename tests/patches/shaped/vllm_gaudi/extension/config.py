def boolean(text):
    return text in ("1", "True")
