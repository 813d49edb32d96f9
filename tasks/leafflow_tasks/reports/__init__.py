"""Self-contained HTML reports. `page` renders a template that extends base.html and uses parts.html."""
