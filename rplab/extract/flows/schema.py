"""The one schema that every flow layout maps to, and the spelling of its values."""

import re
import unicodedata

#: Column -> (pandas type, meaning and unit). What a layout doesn't hold is missing, never invented.
SCHEMA = {
    "layout": ("string", "the layout of the file that the row came from"),
    "time": ("float64", "start of the flow, in seconds since 1970 (UTC)"),
    "src": ("string", "address of the side that opened the flow"),
    "src_port": ("Int32", "its port"),
    "dst": ("string", "address of the other side"),
    "dst_port": ("Int32", "its port"),
    "protocol": ("Int16", "IANA protocol number: 6 is TCP, 17 UDP"),
    "duration_s": ("float64", "seconds from the first packet to the last"),
    "fwd_packets": ("Int64", "packets from src to dst"),
    "bwd_packets": ("Int64", "packets from dst to src"),
    "fwd_bytes": ("Int64", "bytes from src to dst, with IP and transport headers"),
    "bwd_bytes": ("Int64", "bytes from dst to src, with IP and transport headers"),
    "fwd_iat_s": ("float64", "mean seconds between packets from src"),
    "bwd_iat_s": ("float64", "mean seconds between packets from dst"),
    "label": ("Int8", "1 for an attack, 0 for benign traffic"),
    "attack": ("string", "the class, in one spelling: benign, dos-hulk, fuzzers..."),
}

#: The raw UNSW-NB15 files have no header. These are the names in the dataset's feature list.
_RAW_UNSW_HEADER = """
    srcip sport dstip dsport proto state dur sbytes dbytes sttl dttl sloss dloss service Sload Dload
    Spkts Dpkts swin dwin stcpb dtcpb smeansz dmeansz trans_depth res_bdy_len Sjit Djit Stime Ltime
    Sintpkt Dintpkt tcprtt synack ackdat is_sm_ips_ports ct_state_ttl ct_flw_http_mthd is_ftp_login
    ct_ftp_cmd ct_srv_src ct_srv_dst ct_dst_ltm ct_src_ltm ct_src_dport_ltm ct_dst_sport_ltm
    ct_dst_src_ltm attack_cat Label
"""
RAW_UNSW_COLUMNS = tuple(_RAW_UNSW_HEADER.split())

BENIGN = "benign"
TCP, UDP = 6, 17

_TWICE_MISREAD_DASH = "ï¿½"

_CLASS_ALIASES = {
    "normal": BENIGN,
    "normal-traffic": BENIGN,
    "bot": "botnet",
    "bots": "botnet",
    "port-scanning": "portscan",
    "backdoors": "backdoor",
    "0": BENIGN,
    "0-0": BENIGN,
    "1": "attack",
    "1-0": "attack",
    # What CICFlowMeter writes where nobody has labelled its output.
    "needmanuallabel": "",
    "no-label": "",
}

# IANA's protocols 0 to 138 in order, under the names that Argus, UNSW-NB15's flow meter, prints.
_PROTOCOL_NAMES = """
    ip icmp igmp ggp ipnip st2 tcp cbt egp igp bbn-rcc nvp pup argus emcon xnet chaos udp mux dcn
    hmp prm xns-idp trunk-1 trunk-2 leaf-1 leaf-2 rdp irtp iso-tp4 netblt mfe-nsp merit-inp sep 3pc
    idpr xtp ddp idpr-cmtp tp++ il ipv6 sdrp ipv6-route ipv6-frag idrp rsvp gre mhrp bna esp ah
    i-nlsp swipe narp mobile tlsp skip ipv6-icmp ipv6-no ipv6-opts any cftp any sat-expak kryptolan
    rvd ippc any sat-mon visa ipcv cpnx cphb wsn pvp br-sat-mon sun-nd wb-mon wb-expak iso-ip vmtp
    secure-vmtp vines ttp nsfnet-igp dgp tcf eigrp ospf sprite-rpc larp mtp ax.25 ipip micp
    aes-sp3-d etherip encap pri-enc gmtp ifmp pnni pim aris scps qnx a/n ipcomp snp compaq-peer
    ipx-n-ip vrrp pgm zero l2tp ddx iatp stp srp uti smp sm ptp isis fire crtp crudp sccopmce iplt
    sps pipe sctp fc rsvp-e2e-ignore mobility udplite mpls-in-ip manet
"""

#: "any" stands for three numbers, "unas" for all unassigned ones, and ARP isn't IP: they have none.
PROTOCOL_NUMBERS = {
    name: number for number, name in enumerate(_PROTOCOL_NAMES.split()) if name != "any"
} | {"rtp": UDP, "udt": UDP}


def class_name(text: str) -> str:
    """Spell a class one way, whatever its padding, letter case or mis-encoded dash.

    Both `Web Attack \\x96 XSS` and `Web Attack - XSS` give `web-attack-xss`. The result is empty
    where the text names no class.
    """
    plain = unicodedata.normalize("NFKC", text.replace(_TWICE_MISREAD_DASH, "-")).lower()
    name = re.sub(r"[\W_]+", "-", plain).strip("-")
    return _CLASS_ALIASES.get(name, name)
