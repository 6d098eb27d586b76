"""The real architectures and processors of the other families, with small random weights and SmolVLM's vocabulary."""

import torch
import transformers as tf

from proxemic_guard.core.settings import VlmSettings
from proxemic_guard.models.store import hub_folder

TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{% for c in m.content %}"
    "{% if c.type == 'image' %}PICTURE{% else %}{{ c.text }}{% endif %}{% endfor %}<|im_end|>\n{% endfor %}"
    "<|im_start|>assistant\n{{ '' }}"
)
TEXT = {
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
}
TEXT |= {"initializer_range": 0.2}


def build(family, folder):
    torch.manual_seed(0)
    names = {
        "image_token": "<|image_pad|>",
        "video_token": "<|video_pad|>",
        "vision_start_token": "<|vision_start|>",
        "vision_end_token": "<|vision_end|>",
    }
    if family == "internvl":
        names = {
            "start_image_token": "<img>",
            "end_image_token": "</img>",
            "context_image_token": "<IMG_CONTEXT>",
            "video_token": "<video>",
        }
    vocabulary = str(hub_folder(VlmSettings().model) / "tokenizer.json")
    tokenizer = tf.PreTrainedTokenizerFast(
        tokenizer_file=vocabulary, eos_token="<|im_end|>", pad_token="<|im_end|>", extra_special_tokens=names
    )
    text = TEXT | {"vocab_size": len(tokenizer), "bos_token_id": None, "eos_token_id": tokenizer.eos_token_id}
    ids = {f"{name}_id": tokenizer.convert_tokens_to_ids(token) for name, token in names.items()}
    if family == "internvl":
        vision = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
        config = tf.InternVLConfig(
            vision_config=vision,
            text_config=text | {"model_type": "qwen3", "head_dim": 32},
            image_token_id=ids["context_image_token_id"],
        )
        pictures = tf.GotOcr2ImageProcessor(size={"height": 448, "width": 448})
        processor = tf.InternVLProcessor(
            pictures,
            tokenizer,
            tf.InternVLVideoProcessor(),
            chat_template=TEMPLATE.replace("PICTURE", "<IMG_CONTEXT>\n"),
        )
    else:
        vision = {"depth": 2, "hidden_size": 32, "intermediate_size": 64, "num_heads": 2, "out_hidden_size": 64}
        text |= {"rope_parameters": {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [6, 5, 5]}}
        template = TEMPLATE.replace("PICTURE", "<|vision_start|><|image_pad|><|vision_end|>")
        if family == "qwen2_5_vl":
            config = tf.Qwen2_5_VLConfig(text_config=text, vision_config=vision | {"fullatt_block_indexes": [1]}, **ids)
            processor = tf.Qwen2_5_VLProcessor(
                tf.Qwen2VLImageProcessor(), tokenizer, tf.Qwen2VLVideoProcessor(), chat_template=template
            )
        else:
            config = tf.Qwen3VLConfig(
                text_config=text | {"head_dim": 32}, vision_config=vision | {"deepstack_visual_indexes": [0]}, **ids
            )
            processor = tf.Qwen3VLProcessor(
                tf.Qwen2VLImageProcessor(patch_size=16), tokenizer, tf.Qwen3VLVideoProcessor(), chat_template=template
            )
    tf.AutoModelForImageTextToText.from_config(config).save_pretrained(folder)
    processor.save_pretrained(folder)
    return str(folder)
