"""The markers that start list items."""

# The private-use characters are the bullets of the Symbol and Wingdings fonts.
BULLETS = '•·∙●○◦▪▫■□◆◇❖►▶▸‣⁃➢➤→✓✔\uf0b7\uf0a7\uf0d8\uf0fc\uf076\uf06e\uf0a8'
# These are bullets only before a space.
DASHES = '-–—*+'
BULLET_PATTERN = rf'[{BULLETS}]\s*|[{DASHES}]\s+'
