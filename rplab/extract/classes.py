"""The names of classes: benign, and each attack. Tables, labels and options spell them alike."""

import re
import unicodedata

BENIGN = "none"
"""The name of class 0."""
UNNAMED = "attack"
"""The name of an attack that its user didn't name."""
UNKNOWN = "unknown"
"""The name of an attack that only a second opinion sees."""

ALIASES = {
    "hf": "helloflood(ing)?|disflood(ing)?",
    "dr": "decreased?rank|rankdecrease",
    "vn": "versionnumber",
    "bh": "blackhole",
    "sinkhole": "sinkhole",
    "ir": "increased?rank|rankincrease",
    "daof": "daoflood(ing)?",
    "lr": "localrepair",
    "wp": "worstparent",
}
"""Each attack's other names, without their spaces."""
_MALICIOUS = "attack(s|er|ed)?|malicious|anomal(y|ous)|abnormal|intrusion"
_SPELLINGS = {
    BENIGN: "0|false|no|none|negative|(normal|benign|legit(imate)?|clean)(traffic|node)?"
    f"|(no|non|not|notan?|without)({_MALICIOUS})",
    UNNAMED: f"1|true|yes|positive|({_MALICIOUS})(traffic|node)?",
} | {name: f"({name}|{aliases})(attacks?)?" for name, aliases in ALIASES.items()}
_FILE_DETAILS = re.compile(r"-([^-]*\d|(train|test|data|dataset|windows|features)\b).*")


def class_name(text: str) -> str:
    """The one spelling of a class: "Black Hole" gives "bh", and "Non-malicious" gives `BENIGN`.

    Only a whole alias counts, so "Slow HF" is "slow-hf". Text without a word gives "".
    """
    letters = unicodedata.normalize("NFKC", text).lower()
    words = "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in letters).split()
    known = (name for name, spelt in _SPELLINGS.items() if re.fullmatch(spelt, "".join(words)))
    return next(known, "-".join(words))


def attack_of_file(name: str) -> str:
    """The attack that a file or folder is named after: "hf" for "HelloFlood_2.csv"."""
    whole = class_name(name.partition(".")[0])
    if (start := class_name(_FILE_DETAILS.sub("", whole))) in ALIASES:
        return start
    return UNNAMED if whole in ("", BENIGN) else whole
