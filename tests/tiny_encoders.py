"""The papers' encoder architectures, small and untrained."""

import torch
import transformers as hf
from tokenizers import ByteLevelBPETokenizer
from tokenizers.processors import RobertaProcessing

from demur.models.audio_text.textual import HAPPY_AND_ANGRY

SIZE = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 64,
}
SPEECH = SIZE | {"conv_dim": (16,) * 7, "num_conv_pos_embedding_groups": 2}
EMOTIONS = ("anger", "joy", "optimism", "sadness")


def teach_emotions(model, tokenizer):
    """Just enough for the classifier to tell Demur's happy sentence from its angry one."""
    inputs = tokenizer(list(HAPPY_AND_ANGRY), padding=True, return_tensors="pt")
    labels = torch.tensor([EMOTIONS.index("joy"), EMOTIONS.index("anger")])
    optimiser = torch.optim.Adam(model.eval().parameters(), 3e-3)
    for _ in range(30):
        optimiser.zero_grad()
        model(**inputs, labels=labels).loss.backward()
        optimiser.step()


def build_all(folder):
    torch.manual_seed(0)
    pieces = ByteLevelBPETokenizer()
    pieces.train_from_iterator(
        ["I walk to work and eat well, but maybe I am torn about it."] * 3,
        vocab_size=300,
        special_tokens=["<s>", "<pad>", "</s>"],
        show_progress=False,
    )
    pieces.post_processor = RobertaProcessing(("</s>", 2), ("<s>", 0))
    tokenizer = hf.PreTrainedTokenizerFast(tokenizer_object=pieces._tokenizer, pad_token="<pad>")
    text = SIZE | {"vocab_size": len(tokenizer), "max_position_embeddings": 130}
    labels = {"id2label": dict(enumerate(EMOTIONS))}
    vision = SIZE | {"image_size": 32, "patch_size": 16}
    models = {
        "emotion": hf.RobertaForSequenceClassification(hf.RobertaConfig(**text, **labels)),
        "mpnet": hf.MPNetModel(hf.MPNetConfig(**text)),
        "wavlm": hf.WavLMModel(hf.WavLMConfig(**SPEECH)),
        "hubert": hf.HubertModel(hf.HubertConfig(**SPEECH)),
        "clip": hf.CLIPModel(hf.CLIPConfig(text_config=SIZE, vision_config=vision)),
    }
    teach_emotions(models["emotion"], tokenizer)
    for name, model in models.items():
        model.save_pretrained(folder / name)
        if name in {"emotion", "mpnet"}:
            tokenizer.save_pretrained(folder / name)
        elif name != "clip":
            hf.Wav2Vec2FeatureExtractor().save_pretrained(folder / name)
    return {name: str(folder / name) for name in models}
