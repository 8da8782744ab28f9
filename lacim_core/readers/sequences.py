"""What a scan's name or series description says that it is."""

import re

_T1 = re.compile(
    r"\b(m?t1w?|t1wi|3dt1|t1mprage|me?mprage|mp ?rage|mpr|(ir)?f?spgr|bravo|t1tfe|t88|unit1|mp2rage uni\w*)\b"
)
# A name that says T1 may still be something made from one, or taken to plan one.
_NOT_THE_SCAN = re.compile(
    r"\b(t1 ?(map|rho|ce|gd|c)|(brain)?masks?|[adf]?seg|probseg|segmentation|labels?|pve\d?|gm|wm|csf|gad|gd|"
    r"locali[sz]er|scout|survey|aahscout|calibration|ph|lesions?|biasfield|inv ?[12]|t1 images|"
    r"(?<!and )phase(?! (\d|a ?p\b|p ?a\b|r ?l\b|l ?r\b|enc|dir))|"
    r"warp|xfm)\b"
)
# SPM and CAT12 put a prefix on a scan's name for its tissue maps and deformations: c1t1, mwp1t1, y_t1.
_SPM_MAP = re.compile(r"(s\d*)?((m0?w|w|r)[cp][0-6]|[cp][0-6][A-Za-z]|i?y_)")
_OTHER = re.compile(
    r"\b(t2\w*|flair|dti|dwi|adc|pet|fdg|av45|pdw|bold\w*|(rs)?fmri|(pc?)?asl|swi|field ?map\w*|magnitude\d|"
    r"phasediff|sbref|epi|mra|tof|(highres)?hippo\w*|perfusion|diffusion)\b"
)


def words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))


def is_t1(text: str) -> bool | None:
    """None if the text does not say."""
    plain = words(text)
    if _SPM_MAP.match(text) or _NOT_THE_SCAN.search(plain) or _OTHER.search(plain):
        return False
    return True if _T1.search(plain) else None
