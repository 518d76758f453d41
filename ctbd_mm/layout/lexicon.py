"""Words that indicate a role when they start a block, in several languages."""

_KEYWORDS = {
    'figure': 'figure fig figura abbildung abb figuur chart graph gráfico gráfica graphique '
    'grafico diagram exhibit photo foto image imagen illustration map mapa plate scheme '
    'рисунок рис 图 図 圖 그림 شكل',
    'table': 'table tab tabla cuadro tableau tabelle tabella tabela tabel таблица 表 표 جدول',
    'source': 'source sources fuente fonte quelle bron note notes nota notas anmerkung источник',
    'page': 'page página pagina pág seite strona страница стр صفحة',
    'chapter': 'chapter part section appendix annex article unit lesson module step capítulo parte '
    'sección anexo artículo chapitre partie annexe kapitel teil abschnitt anhang artikel capitolo '
    'articolo artigo глава раздел статья',
    'section': 'abstract introduction background methods method methodology materials results '
    'discussion conclusion conclusions references bibliography acknowledgements acknowledgments '
    'summary contents overview objectives exercises preface foreword index resumen introducción '
    'antecedentes resultados conclusiones referencias índice résumé sommaire einleitung '
    'zusammenfassung ergebnisse inhalt literatur introduzione introdução введение заключение',
    'citation': 'see cf cfr ibid ibidem ibíd id idem véase ver voir vgl siehe supra см',
    'copyright': 'copyright © doi issn isbn vol volume',
    'article': 'the a an this these el la los las un una le les une der die das ein eine il lo o',
    'connective': 'of and or to in for with by on at from that which as is are was were de del y '
    'que en por para con et à du des dans pour und zu von mit für di che e da do em и в на',
}
KEYWORDS = {name: words.split() for name, words in _KEYWORDS.items()}
# Class 0 is any other word.
KEYWORD_CLASSES = {
    word: index for index, words in enumerate(KEYWORDS.values(), 1) for word in words
}
