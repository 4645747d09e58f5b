"""The `conduct` features, which belong to no attack: what a node does beyond what is allowed.

Each column counts one kind of *deed*, and holds ln(1 + the deeds beyond the allowance). A deed that
something else has prompted isn't counted, so that an attack's victims stay near 0.

| Module | Question |
|---|---|
| `identity` | Under which addresses does a radio send? |
| `channel` | Who makes noise, and whose beacons keep another time? |
| `volume` | How much does it send, to whom, and how often does it repeat itself? |
| `fields` | What does it write into its messages? |
| `routes` | Why does it change its route? |
| `relaying` | What differs between the packets that it receives and those that it forwards? |
| `tally` | How far is that beyond its peers? |
"""
