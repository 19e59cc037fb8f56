"""Shows a page in a notebook."""


def framed(page: str) -> str:
    """The frame keeps the page's styles and scripts apart from the notebook's."""
    import html

    return (
        f'<iframe srcdoc="{html.escape(page)}" sandbox="allow-scripts" '
        'style="width: 100%; height: 640px; border: 0; resize: vertical"></iframe>'
    )
