PRE_SEQ_LEN=128
CUDA_VISIBLE_DEVICES=0,1 python3 -u main.py \
    --do_train \
    --model_name_or_path THUDM/chatglm-6b \
    --max_source_length 64 \
    --max_target_length 192 \
    --per_device_train_batch_size 1 \
    --gradient_accumulation_steps 16 \
    --pre_seq_len $PRE_SEQ_LEN \
    --quantization_bit 4
