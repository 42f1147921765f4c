declare -A m=([a]=1 [b]=2); a=(1 2 3); a+=(4); s=Llama-2-7b.json
for ((i=0;i<2;i++)); do let n+=i; done
f() { local x=${1:-2}; echo $((x**2 % 7 ? x<<1 : -x)); }
IFS=, read -ra l <<< "0,1"; set -- -b 2; while getopts b: o; do case $o in b|c) b=$OPTARG;; esac; done
[[ $s == *7b* && -n ${m[a]} ]] || [ -f x -o 1 -lt 2 ] && e="--bf16"
cat > d.json <<EOF
{"zero_optimization": {"stage": ${#a[@]:0:1}}, a: b, /* c */ 'd': [1,],}
EOF
eval "python t.py --model_name ${s%.*}${s//-/_}${s^^}${s:1:2} $e" --batch_size `f` {1..3} $(seq -s, 0 3 | tr , '\n' | wc -l)
