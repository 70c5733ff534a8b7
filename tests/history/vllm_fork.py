"""Three states of HabanaAI/vllm-fork, and the upstream commit that they are read against."""

UPSTREAM = "1260180c678b1ca0a5863b907d9afadcb72399f1"
# The fork's tip, its base, and the base that it moved to next.
FORKS = {
    "A": (
        "cf7cf029def29c40bc470440e7a1e27c5e18ddc7",
        "d97011512e5a816acbdb5bd8ffbf691dd227fe27",
        "c66c7f86aca956014d9ec6cc7a3e6001037e4655",
    ),
    "B": (
        "9bb65b727b37030ed0d2ae489a7d46b8ab72d217",
        "c66c7f86aca956014d9ec6cc7a3e6001037e4655",
        "a79e5229843e2800956956d0668b1b4858dbb61e",
    ),
    "C": (
        "555a209c47942052dd74612d40c2f361286f8d77",
        "f9bc5a0693d831467df738fce36c701f6a88a18d",
        "7661e92ef85e552936195ae4b803e292b9a96776",
    ),
}
