# What counts as an accelerator, and what it is called. docs/accounting.md explains the rules.
# Patterns are regular expressions that must match the whole text; the first match wins.

not_devices: ['.*-memory', '.*_monitoring', 'huawei\.com/.*-core']

# `suffix` follows the card's name and may use the pattern's groups. Any of these with `.shared`
# appended is a share of it. `gpu: false` keeps a chip out of requests for "any GPU".
resources:
  - {match: 'nvidia\.com/gpu', vendor: nvidia}
  - {match: 'nvidia\.com/mig-(.+)', vendor: nvidia, kind: slice, suffix: '-MIG-\1'}
  - {match: 'volcano\.sh/vgpu-number', vendor: nvidia, kind: shared}
  - {match: 'amd\.com/(gpu|spx_nps\d+)', vendor: amd}
  - {match: 'amd\.com/([dtqc]px)_nps\d+', vendor: amd, kind: slice, suffix: '-\1'}
  - {match: 'gpu\.intel\.com/(i915|xe)', vendor: intel}
  - {match: 'habana\.ai/gaudi', vendor: habana, gpu: false}
  - {match: 'google\.com/tpu', vendor: google, gpu: false}
  - {match: 'aws\.amazon\.com/neuron', vendor: aws, gpu: false}
  - match: 'aws\.amazon\.com/neurondevice'
    vendor: aws
    gpu: false
    same_chips_as: [aws.amazon.com/neuron]
  - match: 'aws\.amazon\.com/neuroncore'
    vendor: aws
    gpu: false
    kind: slice
    suffix: -CORE
    same_chips_as: [aws.amazon.com/neuron, aws.amazon.com/neurondevice]
  - {match: 'huawei\.com/Ascend.*', vendor: huawei, gpu: false}

# DRA drivers. `product` and `profile` name device attributes; the types are values of `type`.
# `classes` are the DeviceClasses that the driver installs.
drivers:
  gpu.nvidia.com:
    vendor: nvidia
    product: productName
    classes: [gpu.nvidia.com, mig.nvidia.com]
    slice_types: [mig]
    profile: [profile]
    repeat_types: [vfio]
  gpu.amd.com:
    vendor: amd
    product: productName
    classes: [gpu.amd.com]
    slice_types: [amdgpu-partition]
    profile: [partitionProfile, computePartition]
    repeat_types: [vfio]
  gpu.intel.com: {vendor: intel, product: model, classes: [gpu.intel.com]}

# Tried in order, after `RESOURCE.product`. A label without a vendor serves any resource, unless
# its value is a card of another vendor. The instance type comes last.
labels:
  - {key: nvidia.com/gpu.product, vendor: nvidia}
  - {key: amd.com/gpu.product-name, vendor: amd}
  - {key: beta.amd.com/gpu.product-name, vendor: amd}
  - {key: cloud.google.com/gke-accelerator, vendor: nvidia}
  - {key: cloud.google.com/gke-tpu-accelerator, vendor: google, verbatim: true}
  - {key: karpenter.k8s.aws/instance-gpu-name, memory_mib: karpenter.k8s.aws/instance-gpu-memory}
  - {key: eks.amazonaws.com/instance-gpu-name, memory_mib: eks.amazonaws.com/instance-gpu-memory}
  - {key: karpenter.k8s.aws/instance-accelerator-name}
  - {key: eks.amazonaws.com/instance-accelerator-name}
  - {key: karpenter.azure.com/sku-gpu-name}
  - {key: nebius.com/gpu-name, vendor: nvidia}
  - {key: gpu.intel.com/product, vendor: intel}
  - {key: habana.ai/product.name, vendor: habana}
  - {key: gpu.nvidia.com/class, vendor: nvidia}
  - {key: skypilot.co/accelerator}
  - {key: k8s.amazonaws.com/accelerator}

# Dropped from the name of a product that is not listed below.
brand_words: [NVIDIA, TESLA, GEFORCE, GRID, AMD, INSTINCT, INTEL, GENERATION, GPU]

# A word that makes a product another card than the listed one beside it, such as a laptop part
# or a vGPU profile (A10-4Q).
variant_words: [TI, SUPER, LAPTOP, MOBILE, EMBEDDED, D, ADA, SFF, XT, XTX, GRE, ARC, CTS, '\d+[ABCQ]']

# By vendor. A name is also a spelling; case and separators never matter, and words around a
# spelling (SXM4, PCIe, 80GB) are ignored. `larger_gb` marks a card sold in two sizes: the larger
# one is NAME-<larger_gb>GB. Never remove a spelling or change a name: callers rely on them.
models:
  nvidia:
    K80:
    K520:
    M10:
    M40: {larger_gb: 24}
    M60:
    P4:
    P40:
    P100:
    V100: {larger_gb: 32}
    V100S:
    T4:
    T4G:
    A2:
    A10:
    A10G:
    A16:
    A30:
    A40:
    A100: {larger_gb: 80}
    A800: {larger_gb: 80}
    L2:
    L4:
    L20:
    L40:
    L40S:
    H20:
    H20-141GB: {also: [H20-3e]}
    H100:
    H200:
    H800:
    GH200:
    B100:
    B200:
    B300:
    GB10:
    GB200:
    GB300:
    A2000: {also: [RTX A2000], larger_gb: 12}
    A4000: {also: [RTX A4000]}
    A4500: {also: [RTX A4500]}
    A5000: {also: [RTX A5000]}
    A5500: {also: [RTX A5500]}
    A6000: {also: [RTX A6000]}
    P4000:
    P5000:
    P6000:
    GV100:
    RTX4000:
    RTX5000:
    RTX6000:
    RTX8000:
    RTX2000-ADA:
    RTX4000-ADA:
    RTX4000-SFF-ADA:
    RTX4500-ADA:
    RTX5000-ADA:
    RTX5880-ADA:
    RTX6000-ADA:
    RTXPRO2000:
    RTXPRO4000:
    RTXPRO4500:
    RTXPRO5000: {larger_gb: 72}
    RTXPRO6000: {also: [RTX PRO Server 6000]}
    TITAN-V:
    TITAN-XP:
    TITAN-RTX:
    GTX1070:
    GTX1080:
    GTX1080-TI:
    RTX2060:
    RTX2070:
    RTX2080:
    RTX2080-TI:
    RTX3060:
    RTX3060-TI:
    RTX3070:
    RTX3070-TI:
    RTX3080:
    RTX3080-TI:
    RTX3090:
    RTX3090-TI:
    RTX4060:
    RTX4060-TI:
    RTX4070:
    RTX4070-SUPER:
    RTX4070-TI:
    RTX4070-TI-SUPER:
    RTX4080:
    RTX4080-SUPER:
    RTX4090:
    RTX4090-D:
    RTX5060:
    RTX5060-TI:
    RTX5070:
    RTX5070-TI:
    RTX5080:
    RTX5090:
    RTX5090-D:
  amd:
    MI25:
    MI50:
    MI60:
    MI100:
    MI210:
    MI250:
    MI250X:
    MI300A:
    MI300X:
    MI308X:
    MI325X: {also: [MI325]}
    MI350X: {also: [MI350]}
    MI355X: {also: [MI355]}
    V520:
    V620:
    V710:
    W6800:
    W7800:
    W7900:
    R9700:
    RX7900-XT:
    RX7900-XTX:
    RX9070-XT:
  intel:
    FLEX-140:
    FLEX-170:
    MAX-1100:
    MAX-1550:
    ARC-A750: {also: [A750]}
    ARC-A770: {also: [A770]}
    ARC-B580: {also: [B580]}
    ARC-PRO-B60: {also: [B60]}
  habana:
    Gaudi: {also: [HL-205]}
    Gaudi2: {also: [HL-225, HL-225H]}
    Gaudi3: {also: [HL-325, HL-325L, HL-338]}
  google:
    tpu-v3-device:
    tpu-v3-slice:
    tpu-v4-podslice:
    tpu-v4-lite-device:
    tpu-v5-lite-device:
    tpu-v5-lite-podslice:
    tpu-v5p-slice:
    tpu-v6e-slice:
    tpu7x:
  aws:
    Inferentia:
    Inferentia2:
    Trainium:
    Trainium2:
    Trainium3:
  huawei:
    Ascend310:
    Ascend310P:
    Ascend910:
    Ascend910B:

# Values of node.kubernetes.io/instance-type. Types that get a fraction of a card are left out.
instance_types:
  'p2\..+': K80
  'p3\..+': V100-16GB
  'p3dn\..+': V100-32GB
  'p4d\..+': A100-40GB
  'p4de\..+': A100-80GB
  'p5\..+': H100
  'p5en?\..+': H200
  'p6-b200\..+': B200
  'p6-b300\..+': B300
  '(u-)?p6e-gb200.+': GB200
  '(u-)?p6e-gb300.+': GB300
  'g3s?\..+': M60
  'g4dn\..+': T4
  'g4ad\..+': V520
  'g5\..+': A10G
  'g5g\..+': T4G
  'gr?6\..+': L4
  'g6e\..+': L40S
  'g7e\..+': RTXPRO6000
  'dl1\..+': Gaudi
  'inf1\..+': Inferentia
  'inf2\..+': Inferentia2
  'trn1n?\..+': Trainium
  'trn2u?\..+': Trainium2
  'Standard_NC\d+r?': K80
  'Standard_NC\d+r?s_v2': P100
  'Standard_NC\d+r?s_v3': V100-16GB
  'Standard_ND\d+r?s': P40
  'Standard_ND40rs_v2': V100-32GB
  'Standard_NV\d+(s_v3)?': M60
  'Standard_NC\d+as_T4_v3': T4
  'Standard_NV(36|72)adm?s_A10_v5': A10
  'Standard_ND96asr_(A100_)?v4': A100-40GB
  'Standard_(ND96amsr?|NC\d+ads)_A100_v4': A100-80GB
  'Standard_N\w+_H100_v5': H100
  'Standard_N\w+_H200_v5': H200
  'Standard_N\w+_GB200_v6': GB200
  'Standard_N\w+_GB300_v6': GB300
  'Standard_N\w+_MI300X_v5': MI300X
