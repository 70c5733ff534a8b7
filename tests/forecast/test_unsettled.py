"""A forecast in which so much conflicts that the `interfaces` check is left out."""


def test_a_change_that_interfaces_did_not_read_is_unchecked(git):
    def files(value):
        return {f"m{number}.py": f"x = {value}\n" for number in range(21)}

    git.commit("Start", files(0))
    git.switch("vendor", "main")
    git.commit("Retune", files(1))
    git.commit("Add a device", {"device.py": "NAME = 'xpu'\n"})
    git.commit("Add a note", {"note.txt": "xpu\n"})
    git.switch("main")
    git.commit("Upstream retunes", files(2))

    done = git.portkit("forecast", "--from=vendor", "--onto=main", "--no-first-bad", "--json")

    retune, device, note = done.json["results"]
    assert retune["verdict"] == "conflict"
    assert device["unchecked"] == [
        "interfaces: over 20 Python files conflict, so only the port can check them"
    ]
    assert note["unchecked"] == []
