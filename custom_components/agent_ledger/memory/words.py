"""Word lists, in lower case and without accents."""

STOP_WORDS = {
    "en": """a about above after again all also am an and any anything are as at be been
        before being between both but by can could d did do does doing done during each
        ever for from had has have having he her here hers herself him himself his how i
        if in into is it its just kind kinds likely ll m many may me mention mentioned
        might more most much my myself of on or other our ours please re s said say
        shall she should so some something sort such t tell than that the their theirs
        them then there these they this those through to told too type types us ve very
        was we were what when where which while who whom whose why will with would you
        your yours""",
    "de": """aber als am an auch auf aus bei bin bis bitte da das dass dem den der des
        die diese dieser du ein eine einem einen einer er es fur gesagt habe haben hat
        hatte ich ihr ihre im in ist kann man mein meine meinem meinen meiner mich mir
        mit muss nach noch oder sein seine sich sie sind soll uber um und uns unser
        unsere vom von vor wann war warum was welche welcher welches wem wen wer werden
        wie wir wird wo wurde zu zum zur""",
    "fr": """a ai au aux avec c ce ces cet cette combien comment d dans de des dit du
        elle en est et etait il ils j je l la le les leur lui m ma me mes moi mon n ne
        nos notre nous on ont ou par pour pourquoi qu quand que quel quelle quelles
        quels qui quoi s sa se ses son sont sur t ta te tes ton tu un une vos votre vous
        y""",
    "es": """a al como con cual cuando cuanto de del donde el ella en era es esta estan
        este fue ha hay la las le lo los me mi mis nos nuestra nuestro o para por que
        quien se son su sus te tu un una y yo""",
    "it": """a al alla che chi ci come con cosa da dei del della di dove e gli ha ho i
        il in io l la le lo mi mia mio nel nella o per perche qual quale quando quanto
        si sono su sua suo un una uno""",
    "nl": """aan als bij dat de die dit een en er had heb hebben heeft het hij hoe ik in
        is je me met mijn naar of om ons onze op over te uit van voor waar waarom
        wanneer was wat we welke wie wij ze zijn""",
    "pt": """a ao as com como da das de do dos e ela ele em esta eu foi me meu minha na
        no nos o onde os ou para por qual quando quanto que quem se seu sua um uma""",
    "sv": """ar att av de den det du en ett for fran har hur i jag med min mitt nar och
        om pa som till vad var varfor vem vi vilken""",
}
# Characters that carry no topic alone. Pairs of characters that hold them still count.
STOP_CHARACTERS = (
    "的了是在我你他她它们吗呢吧啊哪里什么怎谁这那个有和与就都也请儿のはをにがでとも"
)

# Languages that write compounds as one word, with parts as short as three letters.
COMPOUNDING = frozenset({"da", "de", "et", "fi", "hu", "is", "nb", "nl", "sv"})

# Forms that no stemmer connects, as `base:form:form`.
IRREGULAR_ENGLISH = """become:became begin:began:begun break:broke:broken bring:brought
    build:built buy:bought catch:caught child:children:kid:kids choose:chose:chosen
    come:came draw:drew:drawn drink:drank drive:drove:driven eat:ate:eaten fall:fell
    father:dad feed:fed feel:felt find:found fly:flew:flown foot:feet
    forget:forgot:forgotten freeze:froze:frozen get:got:gotten give:gave:given
    go:went:gone:goes grow:grew:grown hang:hung hear:heard hide:hid:hidden hold:held
    keep:kept know:knew:known lend:lent lose:lost make:made man:men meet:met
    mother:mom:mum mouse:mice pay:paid photo:pic:pics:picture:pictures ride:rode run:ran
    see:saw:seen sell:sold send:sent sing:sang:sung sit:sat sleep:slept
    speak:spoke:spoken spend:spent swim:swam take:took:taken teach:taught think:thought
    throw:threw:thrown tooth:teeth wake:woke wear:wore:worn win:won woman:women
    write:wrote:written favorite:favourite:fave:fav color:colour"""
