"""English words that tell speech and headings from names and codes."""


def _set_of(words: str) -> frozenset[str]:
    return frozenset(words.split())


EVERYDAY = _set_of(
    """a about actually after again ah all alright also always am an and another any anyway are
    around as at basically be because been before besides both but by bye can can't could did didn't
    do does don't each eh either else er erm even every everything exactly except fine first for
    from get go goes good got great had has have he hello her here here's hey hi him his hm hmm
    honestly how however huh i i'd i'll i'm i've if in instead is it it's its just know last later
    let's like listen look maybe me mean meanwhile mhm mm mmm more most my never next no nope not
    nothing now of oh ok okay on once one only or other otherwise our overall perhaps please plus
    really remember right said say says second see she should so some something sometimes sorry
    still sure thank thanks that that's the their them then there there's these they thing things
    think third this those though thought three to today told too two uh um until up us usually very
    wait want was we well were what what's when where which while who why with would wow yeah yep
    yes yet you you're your"""
)
# What people put before a colon in their own writing.
HEADINGS = _set_of(
    """advantage advantages afternoon against alcohol background bad barrier barriers benefit
    benefits best bottom budget career case catch caveat challenge challenges change chapter choice
    comment comments con concern concerns conclusion cons context cost costs day decision diet
    disadvantage disadvantages dislikes downside downsides drawback drawbacks e edit eg evening
    evenings example examples exercise fact family fear fears feeling feelings finally food friday
    friends g goal goals habit habits hand health home idea ideas ie important introduction issue
    issues job lastly lesson life likes line long main minus minuses monday money month morning
    mornings nb negative negatives night note notes option options outcome p part plan plans pluses
    point positive positives pro problem problems pros ps reality reason reasons reminder result
    results risk risks rule s saturday school secondly section short side sleep smoking solution
    step story strengths summary sunday term thirdly thoughts thursday time tip tomorrow topic
    trouble truth tuesday update upside upsides verdict warning weaknesses wednesday week weekdays
    weekend weekends winter work worries worry worst year yesterday"""
)
# What transcribers put in brackets.
SOUNDS = _set_of(
    """applause audio blank break cheering chuckles cough coughing coughs crosstalk foreign
    inaudible indistinct interruption laugh laughing laughs laughter music noise overlap overlapping
    pause playing sigh sighs silence sound unclear unintelligible"""
)
# The fields above a transcript.
FIELDS = _set_of(
    """age attendees audio by code consent date duration end file filename gender id interview
    keywords language length location meeting name no notes number of participants place present
    project recorded recording session setting sex source speakers start study summary time title
    topic transcribed transcriber transcript transcription type venue"""
)
