"""Common words, grouped by their function in a message.

Text features hold a word's class instead of the word, which prevents memorizing names. Generated
layouts use the same lists. A class's index is its id in the weights: append new classes.
"""

_LISTS = {
    'article': """the a an der die das ein eine dem den le la les el los las il lo un une una
        het""",
    'possessive': 'your our my his her its their this these those each every any some all',
    'of': 'of de du des del della di da do dos von van der d l o of',
    'preposition': """to for in on at by with from into about over under between through after
        before until per upon near without during zu zum zur im mit auf für bei nach aus en au aux
        pour par sur avec con por para untuk ke dari""",
    'conjunction': 'and & or but und oder et ou y dan + n',
    'pronoun': 'i you we he she it they me us him them who what that which there sie er wir ich',
    'auxiliary': """is are was were be been am has have had will would can could shall should may
        must does did not if as than when where so very ist sind nicht""",
    'command': """please no keep stop beware caution warning danger notice welcome thank enjoy
        visit call try get buy make take come eat drink open closed push pull use see check join
        follow save love live give let don't dont dilarang sila selamat""",
    'adjective': """good great best fresh fine new old big little free hot cold real pure natural
        original authentic premium classic special famous quality traditional finest happy golden
        royal grand national international public private general first modern homemade organic
        italian chinese american french japanese indian thai daily local family""",
    'business': """restaurant cafe café bar grill pub inn hotel motel resort shop store market
        bakery kitchen bistro diner house company brewery brewing club centre center school college
        university academy institute museum library hospital clinic church bank station studio
        gallery theatre theater salon spa pharmacy boutique lounge tavern pizzeria ristorante mall
        plaza department association society council services service group office division
        laboratory foundation garden gardens enterprise trading works factory outlet express""",
    'business_prefix': """restoran kedai pusat sekolah universiti jabatan majlis persatuan klinik
        wisma menara dewan kolej kelab pasar casa chez maison museo""",
    'company_suffix': 'co inc ltd llc corp corporation limited sdn bhd berhad gmbh plc pte',
    'goods': """coffee tea beer wine wines food foods pizza burger burgers chicken steak seafood
        fish chips cream ice cake cakes bread soup salad sandwich cheese noodle noodles rice sushi
        breakfast lunch dinner drinks cocktails spirits juice water milk chocolate cuisine books
        gifts music art sports fashion beauty hair ale whisky pie bbq""",
    'founded': 'since est estd established founded seit depuis desde sejak anno circa',
    'contact': 'tel phone fax telephone email e-mail mobile hotline ph ext',
    'web_start': 'www http https',
    'web_end': 'com org net edu gov',
    'month': """january february march april june july august september october november december
        jan feb mar apr jun jul aug sep sept oct nov dec""",
    'day': """monday tuesday wednesday thursday friday saturday sunday mon tue wed thu fri sat sun
        today""",
    'measure': """mm cm m km kg g mg ml oz lb lbs % pm hrs hours min years days months pcs miles
        percent sec""",
    'honorific': 'mr mrs ms dr prof miss sir',
    'field': """name date number address title subject description total amount type code signature
        comments remarks reference quantity price cost size weight length status time period page
        pages account location region state zip position purpose method results summary source
        category details id rate value volume budget tax balance subtotal age cc re attention""",
    'field_modifier': """project product customer order invoice item unit contact job report sample
        test payment delivery start end due estimated current requested approved prepared received
        submitted reviewed issue effective net gross other last full brand sales""",
    'answer': 'yes none n/a x true false',
    'checkbox': '☐ ☑ ☒ □ ■ ✓ ✔',
    'water': 'river creek brook run fork branch canal r cr riv bk ck stream channel inlet sound',
    'landform': """bay island islands hill hills valley park beach falls springs harbor harbour
        point pond city town county mountain mountains mts mtn ridge heights grove junction mills
        forest peak lake pt id res reservoir jc sta landing ferry bridge rock head""",
    'place_prefix': """mount mt fort ft port cape saint st san santa north south east west upper
        lower rio loch isle gulf lac mc long""",
    'street': 'street road avenue lane drive boulevard square place way ave rd blvd highway',
    'street_prefix': 'rue via calle jalan jln quai route chemin avenida lorong taman',
}

WORDS = {name: tuple(text.split()) for name, text in _LISTS.items()}
# A word in two lists takes the earlier class. 0 is any other word.
WORD_CLASSES = {
    word: index for index, words in reversed(list(enumerate(WORDS.values(), 1))) for word in words
}
