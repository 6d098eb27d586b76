version: 1
question: lying
motion: stop
threshold: 0.9466
tied_to:
  model: HuggingFaceTB/SmolVLM2-256M-Video-Instruct
  quantization: nf4
  adapter: 4c9b704a90ea2ebe
  prompt: 990137f5302fa77a
  pictures: 256 px, window 0 s
required_precision: 0.8
confidence: 0.95
precision_bound: 0.8043
precision: 0.92
recall: 0.6216
false_alarm_rate: 0.0154
items: 500
positives: 111
data: proxemic-guard simulate --stills 500 --cases mixed --seed 12
