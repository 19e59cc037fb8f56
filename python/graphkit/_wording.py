"""The library's messages name its C++ options. These are Python's words for them."""

_KEYWORDS = {
    "CompareRuns()": "run=True",
    "RunDiffOptions::gates": "min_snr=, min_cosine= or min_top1=",
    "SessionOptions::initialize": "initialize=True",
    "TextOptions::all": "to_text(every_node=True)",
    **{
        f"RunDiffOptions::{name}": f"{name}="
        for name in ("atol", "data", "inputs", "outputs", "pairs", "ranges", "shapes", "signature")
    },
}


def with_keywords(text: str) -> str:
    for option, keyword in _KEYWORDS.items():
        text = text.replace(option, keyword)
    return text
