from rplab.cli.common import print_table


def test_a_name_cant_steer_the_terminal(cli, capsys):
    name = "a\x1b[2J\x07\x9b.pcap"
    print_table(["Run"], [[name]])
    for shown in (capsys.readouterr().out, cli("inspect", name).err):
        assert r"a\x1b[2J\x07\x9b.pcap" in shown
