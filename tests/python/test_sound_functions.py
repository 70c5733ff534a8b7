import pytest

from portkit.python.abridge import SoundFunctions

SOUND = b"class A:\n    def f(self):\n        return 1\n\n\ndef g():\n    return 2\n"


@pytest.mark.parametrize(
    ("source", "compiles"),
    [
        (SOUND + b"x = 1\n", True),
        (SOUND.replace(b"return 2", b"return (2"), False),
        (SOUND.replace(b"return 2", b"break"), False),
        (SOUND.replace(b"class A:", b"x = 1"), False),
        (SOUND + b"return 3\n", False),
        (b"x = (\n" + SOUND, False),
        (SOUND.replace(b"class A:\n", b"class A:\n    @x\n"), True),
        (SOUND.replace(b"\n", b"\r") + b"return 3\r", False),
    ],
)
def test_known_functions_hide_no_fault_around_them(source, compiles):
    assert SoundFunctions(SOUND).compiles(source) is compiles
