"""Small made-up flow files in the datasets' real layouts, with classes that can be learned."""

import numpy as np
import pandas as pd

from rplab.extract.flows.schema import RAW_UNSW_COLUMNS

_STATISTICS = ("Mean", "Std", "Max", "Min")
_FLAGS = ("FIN", "SYN", "RST", "PSH", "ACK", "URG")


def _names(prefixes, suffixes):
    return [f"{prefix} {suffix}" for prefix in prefixes for suffix in suffixes]


_CIC_MIDDLE = [
    *_names(["Fwd Packet Length", "Bwd Packet Length"], ["Max", "Min", "Mean", "Std"]),
    *_names(["Flow"], ["Bytes/s", "Packets/s"]),
    *_names(["Flow IAT"], _STATISTICS),
    *_names(["Fwd IAT", "Bwd IAT"], ["Total", *_STATISTICS]),
    *["Fwd PSH Flags", "Bwd PSH Flags", "Fwd URG Flags", "Bwd URG Flags"],
]
_CIC_RATES = ["Fwd Header Length", "Bwd Header Length", "Fwd Packets/s", "Bwd Packets/s"]
_CIC_SUBFLOWS = _names(["Subflow Fwd", "Subflow Bwd"], ["Packets", "Bytes"])

CIC85 = [
    *["Flow ID", "Source IP", "Source Port", "Destination IP", "Destination Port", "Protocol"],
    *["Timestamp", "Flow Duration", "Total Fwd Packets", "Total Backward Packets"],
    *["Total Length of Fwd Packets", "Total Length of Bwd Packets", *_CIC_MIDDLE, *_CIC_RATES],
    *["Min Packet Length", "Max Packet Length"],
    *_names(["Packet Length"], ["Mean", "Std", "Variance"]),
    *_names([*_FLAGS, "CWE", "ECE"], ["Flag Count"]),
    *["Down/Up Ratio", "Average Packet Size", "Avg Fwd Segment Size", "Avg Bwd Segment Size"],
    "Fwd Header Length",
    *_names(["Fwd Avg", "Bwd Avg"], ["Bytes/Bulk", "Packets/Bulk", "Bulk Rate"]),
    *[*_CIC_SUBFLOWS, "Init_Win_bytes_forward", "Init_Win_bytes_backward", "act_data_pkt_fwd"],
    *["min_seg_size_forward", *_names(["Active", "Idle"], _STATISTICS), "Label"],
]
CIC79 = ["Destination Port", *CIC85[7:]]
CIC91 = [
    *["id", "Flow ID", "Src IP", "Src Port", "Dst IP", "Dst Port", "Protocol", "Timestamp"],
    *["Flow Duration", "Total Fwd Packet", "Total Bwd packets", "Total Length of Fwd Packet"],
    *["Total Length of Bwd Packet", *_CIC_MIDDLE, "Fwd RST Flags", "Bwd RST Flags", *_CIC_RATES],
    *_names(["Packet Length"], ["Min", "Max", "Mean", "Std", "Variance"]),
    *_names([*_FLAGS, "CWR", "ECE"], ["Flag Count"]),
    *["Down/Up Ratio", "Average Packet Size", "Fwd Segment Size Avg", "Bwd Segment Size Avg"],
    *_names(["Fwd", "Bwd"], ["Bytes/Bulk Avg", "Packet/Bulk Avg", "Bulk Rate Avg"]),
    *[*_CIC_SUBFLOWS, "FWD Init Win Bytes", "Bwd Init Win Bytes", "Fwd Act Data Pkts"],
    *["Fwd Seg Size Min", *_names(["Active", "Idle"], _STATISTICS)],
    *["ICMP Code", "ICMP Type", "Total TCP Flow Time", "Label", "Attempted Category"],
]


def _traffic(rows, seed, shares):
    """Draw each flow's class (0 is benign), and measures whose size depends on it."""
    random = np.random.default_rng(seed)
    kind = random.choice(len(shares), rows, p=shares)
    packets = 2 + random.poisson(np.array([12, 3, 40])[kind])
    size = np.array([300, 60, 900])[kind] + random.integers(0, 40, rows)
    duration = random.lognormal(np.array([-3.0, 0.0, -1.0])[kind], 0.5).round(6)
    hosts = np.where(kind > 0, 100 + kind, random.integers(1, 9, rows)).astype(str)
    servers = np.where(kind > 0, 50, random.integers(48, 54, rows)).astype(str)
    ports = random.integers(1024, 65536, rows)
    return kind, packets, size, duration, hosts, servers, ports


def write_cic(path, rows=400, seed=0):
    """Write the corrected 91-column layout, with two attacks, and return the path."""
    kind, packets, size, duration, hosts, servers, ports = _traffic(rows, seed, [0.4, 0.3, 0.3])
    times = pd.Timestamp("2017-07-06 12:00") + pd.to_timedelta(np.arange(rows) * 250, unit="ms")
    values = dict.fromkeys(CIC91, 0) | {
        "id": np.arange(rows),
        "Flow ID": "unused",
        "Src IP": np.char.add("192.168.10.", hosts),
        "Src Port": ports,
        "Dst IP": np.char.add("192.168.20.", servers),
        "Dst Port": np.array([443, 80, 22])[kind],
        "Protocol": 6,
        "Timestamp": times.strftime("%Y-%m-%d %H:%M:%S.%f"),
        "Flow Duration": np.rint(duration * 1e6).astype(int),
        "Total Fwd Packet": packets,
        "Total Bwd packets": packets - 1,
        "Total Length of Fwd Packet": packets * size,
        "Total Length of Bwd Packet": (packets - 1) * 100,
        "Fwd IAT Mean": duration * 1e6 / (packets - 1),
        "Bwd IAT Mean": duration * 1e6 / packets,
        "Fwd Header Length": 20 * packets,
        "Bwd Header Length": 20 * (packets - 1),
        "ACK Flag Count": 2 * packets - 2,
        "Label": np.array(["BENIGN", "DoS Hulk", "SSH-Patator"])[kind],
        "Attempted Category": -1,
    }
    pd.DataFrame(values).to_csv(path, index=False)
    return path


def write_unsw(path, rows=400, seed=0, header=True):
    """Write the raw 49-column layout, with two attacks, and return the path."""
    kind, packets, size, duration, hosts, servers, ports = _traffic(rows, seed, [0.7, 0.15, 0.15])
    values = dict.fromkeys(RAW_UNSW_COLUMNS, 0) | {
        "srcip": np.char.add("59.166.0.", hosts),
        "sport": ports,
        "dstip": np.char.add("149.171.126.", servers),
        "dsport": np.array([80, 179, 25])[kind],
        "proto": "tcp",
        "state": "FIN",
        "service": "-",
        "dur": duration,
        "sbytes": packets * (1400 - size),
        "dbytes": packets * 500,
        "sttl": np.where(kind > 0, 254, 31),
        "Spkts": packets,
        "Dpkts": packets,
        "Stime": 1421927414 + np.arange(rows) // 4,
        "Sintpkt": duration * 1e3 / (packets - 1),
        "Dintpkt": duration * 1e3 / packets,
        "attack_cat": np.array(["", " Fuzzers", "Exploits"])[kind],
        "Label": (kind > 0).astype(int),
    }
    pd.DataFrame(values).to_csv(path, index=False, header=header)
    return path
