//! Random instructions. Many are not valid.

use rand::{RngExt, rngs::SmallRng, seq::IndexedRandom};

/// `<a|b>` is one of them. `I`, `F`, `B` and `T` are an integer, float, untyped or any type, and `U` a second type.
/// `X` and `Y` are operands of those two sizes; `H`, `R`, `L` and `P` have 16, 32, 64 and 1 bits. `A` is an address,
/// `N` a number, `J` a label and `O` a rounding mode. A `'` keeps the next letter.
const FORMS: &[&str] = &[
    "<add|sub|min|max|div|rem|mul.lo|mul.hi|mul24.lo|mul24.hi|add.cc|addc|subc.cc|add.sat|max.relu>.I X, X, X",
    "<mad.lo|mad.hi|mad.hi.sat|mad24.hi|mad.lo.cc|madc.hi|madc.lo.cc|sad>.I X, X, X, X",
    "<mul.wide.I Y, X, X|mad.wide.I Y, X, X, Y|abs.I X, X|neg.I X, X|bfind<|.shiftamt>.I R, X>",
    "<dp4a|dp2a.lo|dp2a.hi>.<u32|s32>.<u32|s32> R, R, R, R",
    "<bfe.I X, X, R, R|bfi.B X, X, X, R, R|popc.B R, X|clz.B R, X|brev.B X, X|fns.b32 R, R, R, R>",
    "<and|or|xor>.<B X, X, X|pred P, P, P>",
    "<not.B X, X|cnot.B X, X|shl.B X, X, R|shr.T X, X, R|lop3.b32 R, R, R, R, N>",
    "<shf.<l|r>.<wrap|clamp>.b32|prmt.b32<||.f4e|.b4e|.rc8|.ecl|.ecr|.rc16>> R, R, R, R",
    "<szext.<wrap|clamp>.<s32|u32>|bmsk.<wrap|clamp>.b32> R, R, R",
    "<add|sub|mul|div><|O|.approx|.full><|.ftz><||.sat>.F X, X, X",
    "<fma|mad>O<|.ftz><||.sat|.relu>.F X, X, X, X",
    "<rcp|sqrt|rsqrt|sin|cos|lg2|ex2|tanh><O|.approx|.approx><|.ftz>.F X, X",
    "<<abs|neg><|.ftz>.F X, X|copysign.F X, X, X|testp.<finite|normal|subnormal|number>.F P, X>",
    "<min|max><|.ftz><|.'Na'N><||.xorsign.abs>.F X, X, X",
    "<setp.<eq|ne|lt|ge|lo|hs|ltu|nan>.T P, X, X|setp.<gt|le>.<and|or|xor>.T P'|P, X, X, !P|set.<eq|lt|geu>.U.T Y, X, X>",
    "<selp.T X, X, X, P|slct.T.<s32|f32> X, X, X, R>",
    "cvt<|O|Oi><|.ftz><|.sat>.U.T Y, X",
    "cvt.<rn|rz|rna><|.relu><|.satfinite>.<<f16x2|bf16x2>.f32 R, R, R|<e4m3x2|e5m2x2>.f32 H, R, R|tf32.f32 R, R|f16x2.e4m3x2 R, H>",
    "cvt.pack.sat.<<u16|s16>.s32 R, R, R|<u8|s8|u4|s2>.s32.b32 R, R, R, R>",
    "mov.<T X, X|b64 L, {R, R}|b32 {H, H}, R|b128 %q1, {L, L}|b128 {L, _}, %q1|u64 L, <words|k|in>|v2.u32 {R, R}, {R, R}>",
    "mov.u32 R, %<tid.y|nctaid.z|laneid|warpid|lanemask_gt|clock|smid|envreg1|total_smem_size|cluster_ctarank|reserved_smem_offset_end>",
    "ld<|.volatile|.acquire.gpu><||.global|.shared|.local|.const|.param><.T X|.v2.T {X, X}|.v4.T {X, _, X, X}|.b128 %q1>, A",
    "st<|.volatile|.release.sys><||.global|.shared|.local|.param><.T A, X|.v4.T A, {X, X, X, X}|.b128 A, %q1>",
    "<.pragma \"used_bytes_mask N\"; ld.global.v4.T {X, X, X, X}, A|ld.shared.T X, words[<R|L><|+N>]>",
    "atom<|.global|.shared>.<<add|min|inc|dec|and|exch|add.noftz>.T X, A, X|cas.B X, A, X, X|exch.b128 %q0, A, %q1>",
    "red<|.global>.<<add|max|xor>.T A, X|add.v2.f32 A, {R, R}|max.noftz.v2.bf16x2 A, {R, R}>",
    "<cvta<|.to>.<global|shared|local|const|param>.u64 L, L|isspacep.<global|shared|const|param> P, L>",
    "<alloca.u64 L, L, <8|N>|stacksave.u64 L|stackrestore.u64 L|discard.'L2 A, 128|fence.sc.cta>",
    "shfl.sync.<idx|up|down|bfly>.b32 R<|'|P>, R, R, R, <-1|-1|R>",
    "<vote.sync.ballot.b32 R, P|vote.sync.all.pred P, !P|match.<any|all>.sync.B R, X|redux.sync.<add|min|or>.T R, R>, <-1|-1|R>",
    "<activemask.b32 R|elect.sync R'|P, -1|bar.warp.sync <-1|R>|barrier.cluster.<arrive|wait>>",
    "<bar|barrier>.<sync <0|R>|<sync|arrive> <1|R>, <32|64|R>|red.popc.u32 R, 0, P|red.or.pred P, 1, 32, P>",
    "cp.async.<<ca|cg>.shared.global <[words]|A>, <[%in]|A>, <4|8|16><|, R|, P>|commit_group|wait_all|wait_group N>",
    "<mbarrier.init.shared.b64 [words], <1|64|R>|cp.async.mbarrier.arrive<|.noinc>.shared.b64 [words]|mbarrier.inval.b64 A>",
    "mbarrier.<arrive<|_drop><|.noComplete|.expect_tx>.shared.b64 L, [words], <1|R>|test_wait.parity.shared.b64 P, [words], R|complete_tx.shared.b64 [words], R>",
    "<bra J|bra J|brx.idx <0|R>, list|ret|exit|call (R), f, (R)|call (R), L, (R), shape>",
    "<vadd|vsub|vabsdiff|vmin|vshl.wrap|vshl.clamp|vshr.clamp>.<s32|u32>.<s32|u32>.u32<|.sat>< R.b1|.max R>, R<|.h1>, R<|.b3>, R",
    "<vmad.s32.s32.u32<|.po><|.sat><|.shr15> R, <|->R, R, R|<vavrg|vsub><2|4>.s32.u32.s32<|.sat|.add> R, R<|.h31|.b7250>, R, R>",
    "<ldmatrix.sync.aligned.m8n8.x2<|.trans>.shared.b16 {R, R}, <[words]|A>|stmatrix.sync.aligned.m8n8.x1.shared.b16 <[words]|A>, {R}>",
    "mma.sync.aligned.<m16n8k16.row.col.f32.<f16.f16|bf16.bf16>.f32|m16n8k32.row.col<|.satfinite>.s32.s8.u8.s32|m16n8k8.row.col.f32.tf32.tf32.f32> {R, R, R, R}, {R, R, R, R}, {R, R}, {R, R, R, R}",
    "<mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {L, L}, {L}, {L}, {L, L}|movmatrix.sync.aligned.m8n8.trans.b16 R, R>",
    "wmma.<load.c.sync.aligned.<row|col>.m16n16k16.f16 {R, R, R, R}, A|store.d.sync.aligned.row.m8n8k32.s32 A, {R, R}>, <0|8|R>",
];

/// What the instructions above name, besides that which every kernel of these tests has.
pub const OUTSIDE: &str = ".func (.reg .b32 y) f(.reg .b32 x) { add.u32 y, x, 1; }";
pub const INSIDE: &str =
    "list: .branchtargets label0, label1; shape: .callprototype (.reg .b32 _) _ (.reg .b32 _);";
pub const LABELS: usize = 3;

const INTEGERS: &[&str] = &["s16", "u16", "s32", "s32", "u32", "u32", "s64", "u64", "s8", "u8", "s16x2"];
const FLOATS: &[&str] = &["f32", "f32", "f32", "f64", "f64", "f16", "bf16", "f16x2", "bf16x2"];
const UNTYPED: &[&str] = &["b16", "b32", "b64"];

pub fn number(random: &mut SmallRng) -> u64 {
    let power = 1_u64 << [0, 1, 3, 4, 5, 6, 7, 8, 15, 16, 20, 23, 31, 32, 52, 62, 63].choose(random).unwrap();
    let infinities = [0x7c00_7f80, 0x7f80_0000, 0x7ff << 52];
    *[power, power - 1, power + 1, power.wrapping_neg(), random.random(), infinities[power as usize % 3]]
        .choose(random)
        .unwrap()
}

pub fn instruction(random: &mut SmallRng) -> String {
    let mut form = FORMS.choose(random).unwrap().replace("'|", "¦");
    while let Some(end) = form.find('>') {
        let start = form[..end].rfind('<').unwrap();
        let chosen = form[start + 1..end].split('|').collect::<Vec<_>>().choose(random).unwrap().to_string();
        form.replace_range(start..=end, &chosen);
    }
    let guard = if random.random_ratio(1, 5) { "@P " } else { "" };
    let (mut text, mut sizes, mut is_kept) = (String::new(), ['r', 'l'], false);
    for letter in guard.chars().chain(form.replace('¦', "|").chars()) {
        let register = |size: char, random: &mut SmallRng| format!("%{size}{}", random.random_range(0..4));
        text += &match letter {
            _ if std::mem::take(&mut is_kept) => letter.to_string(),
            '\'' => {
                is_kept = true;
                continue;
            }
            'I' | 'F' | 'B' | 'T' | 'U' => {
                let kinds = [INTEGERS, FLOATS, UNTYPED];
                let kind = "IFB".find(letter).unwrap_or_else(|| random.random_range(0..5) / 2);
                let r#type = *kinds[kind].choose(random).unwrap();
                sizes[usize::from(letter == 'U')] = match r#type.trim_start_matches(char::is_alphabetic) {
                    "8" | "16" => 'h',
                    "64" => 'l',
                    _ => 'r',
                };
                r#type.into()
            }
            'X' | 'Y' => register(sizes[usize::from(letter == 'Y')], random),
            'H' | 'R' | 'L' | 'P' => register(letter.to_ascii_lowercase(), random),
            'A' => format!(
                "[{}]",
                ["%own", "%in", "%in+16", "%word", "words", "words+8", "in", "%l0"].choose(random).unwrap()
            ),
            'N' => (number(random) >> [0, 56].choose(random).unwrap()).to_string(),
            'J' => format!("label{}", random.random_range(0..LABELS)),
            'O' => format!(".r{}", ['n', 'z', 'm', 'p'].choose(random).unwrap()),
            _ => letter.to_string(),
        };
    }
    text + ";"
}
