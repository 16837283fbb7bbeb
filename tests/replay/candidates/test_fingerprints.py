from goldtrace_replay.candidates.fingerprints import changed_parts, describe_version
from goldtrace_replay.candidates.info import CandidateInfo
from goldtrace_schemas.trace import LlmCall, Message, Recording

INPUTS = ["I want a quote", "reset my password", "我只是看看"]


def version(prompt="请分类: {}", model="small", code="abc", inputs=INPUTS, reply="a", key="label"):
    def recording(number, text):
        first = [Message(role="user", content=prompt.format(text))]
        second = [Message(role="user", content=f"Now check: {reply}{number}")]
        calls = [LlmCall(model=model, messages=messages) for messages in (first, second)]
        return Recording(output={key: reply}, llm_calls=calls)

    recordings = [recording(number, text) for number, text in enumerate(inputs)]
    description = CandidateInfo(reference="app:run", code=code)
    return describe_version(description, recordings, {}, str(len(inputs)))


def test_the_fingerprint_ignores_what_the_model_said_and_which_cases_there_are():
    assert version(reply="b").fingerprint == version().fingerprint
    assert version(inputs=[*INPUTS, "one more"]).fingerprint == version().fingerprint


def test_the_fingerprint_follows_code_and_model():
    others = [version(), version(code="abd"), version(model="large")]
    assert len({each.fingerprint for each in others}) == 3


def test_changed_parts_are_named():
    assert changed_parts(version(), version()) == []
    changed = version(prompt="Classify: {}", model="large", key="category")
    assert changed_parts(changed, version()) == ["prompt", "model_settings", "output_schema"]


def test_a_version_that_nothing_identifies_has_no_fingerprint():
    assert version(code=None).fingerprint is None


def test_other_documents_are_not_another_prompt():
    def prompt(found, template="Answer from these notes: {} Be brief."):
        recordings = [
            Recording(
                llm_calls=[{"messages": [{"role": "system", "content": template.format(text)}]}],
                retrievals=[{"name": "search", "documents": [{"content": text}]}],
            )
            for text in found
        ]
        return describe_version(CandidateInfo(reference=""), recordings, {}, "").fingerprints[
            "prompt"
        ]

    varied = ["Shipping takes four days", "The warranty lasts two years"]
    assert prompt(varied) == prompt(varied[:1] * 2) != prompt(varied, "Guess from: {}")


def test_words_that_all_inputs_share_are_not_part_of_the_candidate():
    orders = [f"Where is order {number}?" for number in range(3)]
    before, after = version(inputs=orders), version(inputs=[*orders, "Cancel my plan"])
    assert before.fingerprint == after.fingerprint
    assert changed_parts(after, before) == ["dataset"]


def test_what_differs_between_requests_is_not_a_setting():
    def described(**settings):
        recording = Recording(llm_calls=[LlmCall(model="small", settings=settings)])
        return describe_version(CandidateInfo(reference="app:run", code="abc"), [recording], {}, "")

    assert described(previous_response_id="resp_1") == described(previous_response_id="resp_2")
    assert described(some_vendors_id=1).fingerprint == described(some_vendors_id=2).fingerprint
    assert described(temperature=0).fingerprint != described(temperature=1).fingerprint
