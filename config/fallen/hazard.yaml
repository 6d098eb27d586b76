version: 1
question: hazard
motion: stop
threshold: 0.85196
tied_to:
  model: HuggingFaceTB/SmolVLM2-256M-Video-Instruct
  quantization: nf4
  adapter: 4c9b704a90ea2ebe
  prompt: f08ee08cd6989b58
  pictures: 256 px, window 0 s
required_precision: 0.8
confidence: 0.95
precision_bound: 0.8216
precision: 0.9007
recall: 0.7816
false_alarm_rate: 0.046
items: 500
positives: 174
data: proxemic-guard simulate --stills 500 --cases mixed --seed 12
