// The `gputarget` dialect: attributes only. Inside the brackets they read like
// IREE's `#iree_gpu.target`, so that text moves between the two unchanged but for `workgroup_mma`.

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"

def GpuTarget_Dialect : Dialect {
  let name = "gputarget";
  let cppNamespace = "::gputarget";
  let useDefaultAttributePrinterParser = 1;
  let hasOperationAttrVerify = 1;
}

// The bits equal those in src/target/capability.rs.
class CapabilitySet<string name, list<string> cases>
    : I32BitEnum<name, name, [I32BitEnumCaseNone<"None", "none">] #
        !foreach(i, !range(cases),
                 I32BitEnumCaseBit<!toupper(cases[i]), i, cases[i]>)> {
  let cppNamespace = "::gputarget";
  let printBitEnumQuoted = 0;
}

def ComputeTypes : CapabilitySet<"ComputeTypes", [
  "fp64", "fp32", "fp16", "int64", "int32", "int16", "int8", "fp8", "fp6", "fp4"]>;
def StorageWidths : CapabilitySet<"StorageWidths", ["b64", "b32", "b16", "b8"]>;
def SubgroupOps : CapabilitySet<"SubgroupOps", ["shuffle", "arithmetic"]>;
def DotProductOps : CapabilitySet<"DotProductOps", ["dp4xi8toi32"]>;

// Lists are stored in place, not as attributes, so a target takes few lookups to build.
class List<string element> : ArrayRefParameter<element> {
  let parser = "parseList<" # element # ">($_parser)";
  let printer = "printList($_printer, $_self)";
}
class OptionalList<string element> : List<element> {
  let defaultValue = "::llvm::SmallVector<" # element # ">()";
  let comparator = "::llvm::equal($_lhs, $_rhs)";
}
def OptionalLimit : OptionalParameter<"std::optional<int32_t>">;

class GpuTarget_Attr<string name, string keyword> : AttrDef<GpuTarget_Dialect, name> {
  let mnemonic = keyword;
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

def GpuTarget_WgpAttr : GpuTarget_Attr<"TargetWgp", "target_wgp"> {
  let summary = "What one workgroup processor offers and allows";
  let parameters = (ins
    EnumParameter<ComputeTypes>:$compute,
    EnumParameter<StorageWidths>:$storage,
    EnumParameter<SubgroupOps>:$subgroup,
    DefaultValuedParameter<"DotProductOps", "DotProductOps::None">:$dot,
    OptionalList<"Mma">:$mma,
    OptionalList<"ScaledMma">:$scaled_mma,
    OptionalList<"WorkgroupMma">:$workgroup_mma,
    List<"int32_t">:$subgroup_size_choices,
    List<"int32_t">:$max_workgroup_sizes,
    "int32_t":$max_thread_count_per_workgroup,
    "int32_t":$max_workgroup_memory_bytes,
    List<"int32_t">:$max_workgroup_counts,
    OptionalLimit:$max_load_instruction_bits,
    OptionalLimit:$simds_per_wgp,
    OptionalLimit:$vgpr_space_bits,
    OptionalList<"int32_t">:$dma_sizes,
    OptionalLimit:$workgroup_memory_bank_count,
    OptionalParameter<"::mlir::DictionaryAttr">:$extra);
}

def GpuTarget_ChipAttr : GpuTarget_Attr<"TargetChip", "target_chip"> {
  let summary = "What a product adds to its architecture";
  let parameters = (ins
    "int32_t":$wgp_count,
    OptionalParameter<"::mlir::StringAttr">:$sku,
    OptionalParameter<"::mlir::FloatAttr">:$memory_bandwidth_tbps,
    OptionalParameter<"::mlir::DictionaryAttr">:$perf_tflops,
    OptionalParameter<"::mlir::DictionaryAttr">:$extra);
}

def GpuTarget_TargetAttr : GpuTarget_Attr<"Target", "target"> {
  let summary = "A GPU to compile for";
  let parameters = (ins
    StringRefParameter<>:$arch,
    StringRefParameter<>:$features,
    "TargetWgpAttr":$wgp,
    OptionalParameter<"TargetChipAttr">:$chip);
}
