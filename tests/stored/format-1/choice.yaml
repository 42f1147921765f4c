model: gpt2-medium
training: {seq_len: 1024}
data: {samples: 50000, epochs: 3}
plan:
  goal: cost
  global_batch: [32, 64]
  deadline: 24h
  hours_per_month: 300
  price_per_kwh: 0.3
  machines:
    - {name: desk, cluster: {gpu: rtx-4090}, purchase: 3000}
    - {name: cloud, cluster: {gpu: h100-sxm}, hourly: 3}
