NPROC_PER_NODE=2 CUDA_VISIBLE_DEVICES=0,1 \
swift sft \
    --model Qwen/Qwen2.5-7B-Instruct \
    --dataset 'a.jsonl#500' 'b.jsonl#1500' \
    --per_device_train_batch_size 2 \
    --max_length 2048 \
    --deepspeed zero2
