"""What a scan's name or series description says that it is."""

import re

_T1 = re.compile(r"\b(m?t1w?|t1wi|3dt1|t1mprage|me?mprage|mp ?rage|mpr|(ir)?f?spgr|bravo|t1tfe|t88)\b")
# A name that says T1 may still be something made from one, or taken to plan one.
_NOT_THE_SCAN = re.compile(
    r"\b(t1 ?(map|rho|ce|gd|c)|(brain)?masks?|[adf]?seg|probseg|segmentation|labels?|pve\d?|gm|wm|csf|gad|gd|"
    r"locali[sz]er|scout|survey|aahscout|calibration|(?<!and )phase(?! \d)|ph|lesions?|biasfield|"
    r"warp|xfm)\b"
)
_OTHER = re.compile(
    r"\b(t2\w*|flair|dti|dwi|adc|pet|fdg|av45|pdw|bold\w*|(rs)?fmri|(pc?)?asl|swi|field ?map\w*|magnitude\d|"
    r"phasediff|sbref|epi|mra|tof|(highres)?hippo\w*|perfusion|diffusion)\b"
)


def words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))


def is_t1(text: str) -> bool | None:
    """None if the text does not say."""
    plain = words(text)
    if _NOT_THE_SCAN.search(plain) or _OTHER.search(plain):
        return False
    return True if _T1.search(plain) else None
