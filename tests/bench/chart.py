"""Draws some of the results as bars."""

from xml.sax.saxutils import escape

CHARTED = ["stripped binary", "peak resident memory", "a month of the pump station", "intake",
           "drain with no delay and park = yes", "drain through the ladder with a delay",
           "drain of 60-byte readings"]
LABEL_WIDTH, BAR_WIDTH, ROW_HEIGHT = 270, 360, 20


def draw(results):
    parts, y = [], 0
    for what in filter(results.get, CHARTED):
        unit, figures = results[what]
        y += ROW_HEIGHT * 1.5
        parts.append(f'<text x="10" y="{y}" font-weight="bold">{what.capitalize()}, {unit}</text>')
        for name, figure in figures.items():
            y += ROW_HEIGHT
            width = max(1, round(BAR_WIDTH * figure / max(figures.values())))
            colour = "#1565c0" if name.startswith("tarry") else "#9e9e9e"
            parts.append(
                f'<text x="{LABEL_WIDTH - 8}" y="{y}" text-anchor="end">{escape(name)}</text>'
                f'<rect x="{LABEL_WIDTH}" y="{y - 12}" width="{width}" height="15" '
                f'fill="{colour}"/>'
                f'<text x="{LABEL_WIDTH + width + 6}" y="{y}">{figure:,.0f}</text>')
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{LABEL_WIDTH + BAR_WIDTH + 80}" '
        f'height="{y + ROW_HEIGHT}" font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>', *parts, "</svg>\n"])
