//! The operations that the sweep runs, in rows of the form `names: result (operands)`.
//!
//! `T` is the type under test and `E` its element. After a scalar, `#` makes it the shape of `T`, and `*4` a
//! vector. After an operand's type comes a literal, or a word from [`Domain`](super::call::Domain).

pub struct Group {
    pub types: &'static str,
    pub rows: &'static [&'static str],
}

const INTEGERS: &str = "i1 i7 i16 i32 i33 i64 i65 i128 i200 i8*3 i100*2";
const FLOATS: &str = "half bfloat float double half*2 float*3";

pub const INSTRUCTIONS: &[Group] = &[
    Group {
        types: INTEGERS,
        rows: &[
            "add sub mul and or xor: T (T, T)",
            "udiv urem: T (T, T nonzero)",
            "shl lshr ashr: T (T, T shift)",
            "icmp.eq icmp.ne icmp.ult icmp.ule icmp.ugt icmp.uge icmp.slt icmp.sle icmp.sgt icmp.sge: i1# (T, T)",
            "select: T (i1#, T, T)",
            "select: T (i1, T, T)",
            "freeze: T (T)",
            "zext sext: i201# (T)",
            "trunc: T (i256#)",
            "sitofp uitofp: float# (T)",
            "sitofp uitofp: double# (T)",
            "sitofp uitofp: half# (T)",
            "sitofp uitofp: bfloat# (T)",
        ],
    },
    Group { types: "i7 i32 i33 i64 i65 i128 i200 i8*3", rows: &["sdiv srem: T (T, T divisor)"] },
    Group {
        types: "i1 i7 i32 i16*2",
        rows: &["zext sext: i33# (T)", "zext sext: i64# (T)", "trunc: T (i64#)"],
    },
    Group { types: "i7 i128", rows: &["mul sdiv: T (T -7, T 3)", "sext: i200 (T -7)"] },
    Group {
        types: "i1*96 i3*32 i32*3 float*3 half*6 i48*2",
        rows: &["bitcast: T (i96)", "bitcast: i96 (T)"],
    },
    // The folder is wrong unless one width of element divides the other.
    Group { types: "i1*96 i3*32 i8*12 i48*2", rows: &["bitcast: i24*4 (T)"] },
    Group {
        types: FLOATS,
        rows: &[
            "fneg: T (T)",
            "fadd fsub fmul fdiv frem: T (T, T)",
            "fcmp.false fcmp.oeq fcmp.ogt fcmp.oge fcmp.olt fcmp.ole fcmp.one fcmp.ord: i1# (T, T)",
            "fcmp.true fcmp.ueq fcmp.ugt fcmp.uge fcmp.ult fcmp.ule fcmp.une fcmp.uno: i1# (T, T)",
            "fptosi: i8# (T small)",
            "fptosi: i128# (T small)",
            "fptoui: i7# (T positive)",
            "fptoui: i64# (T positive)",
        ],
    },
    Group { types: "half bfloat float half*2", rows: &["fpext: double# (T)", "fptrunc: T (double#)"] },
    Group { types: "half bfloat", rows: &["fpext: float (T)", "fptrunc: T (float)"] },
];

pub const INTRINSICS: &[Group] = &[
    Group {
        types: INTEGERS,
        rows: &[
            "ctpop bitreverse: T (T)",
            "abs ctlz cttz: T (T, i1 false)",
            "smin smax umin umax sadd.sat uadd.sat ssub.sat usub.sat: T (T, T)",
            "sadd.with.overflow ssub.with.overflow smul.with.overflow: T i1# (T, T)",
            "uadd.with.overflow usub.with.overflow umul.with.overflow: T i1# (T, T)",
            "scmp ucmp: i8# (T, T)",
            "fshl fshr: T (T, T, T)",
        ],
    },
    Group { types: "i16 i48 i64 i80 i128 i208 i32*2", rows: &["bswap: T (T)"] },
    Group {
        types: "i7 i32 i64 i128",
        rows: &[
            "clmul expect: T (T, T)",
            "expect.with.probability: T (T, T, double 0.5)",
            "sshl.sat ushl.sat: T (T, T shift)",
            "smul.fix umul.fix smul.fix.sat umul.fix.sat: T (T, T, i32 3)",
            "sdiv.fix udiv.fix: T (T small, T divisor, i32 2)",
            "sdiv.fix.sat udiv.fix.sat: T (T, T nonzero, i32 5)",
        ],
    },
    Group {
        types: FLOATS,
        rows: &[
            "fabs floor ceil trunc round roundeven rint nearbyint: T (T)",
            "copysign minnum maxnum minimum maximum minimumnum maximumnum: T (T, T)",
            "fma fmuladd: T (T, T, T)",
            "fptosi.sat fptoui.sat: i7# (T)",
            "fptosi.sat fptoui.sat: i32# (T)",
            "fptosi.sat fptoui.sat: i64# (T)",
            "fptosi.sat fptoui.sat: i100# (T)",
            "is.fpclass: i1# (T, i32 682)",
            "is.fpclass: i1# (T, i32 204)",
            "is.fpclass: i1# (T, i32 240)",
            "is.fpclass: i1# (T, i32 768)",
            "frexp: T i32# (T finite)",
            "ldexp: T (T, i32# small)",
            "ldexp: T (T, i32#)",
        ],
    },
    Group {
        types: "float double float*3",
        rows: &[
            "sqrt canonicalize arithmetic.fence: T (T)",
            "modf: T T (T)",
            "lround lrint: i32# (T small)",
            "llrint: i64# (T small)",
        ],
    },
    Group { types: "float double", rows: &["llround: i64 (T small)", "convert.from.fp16: T (i16)"] },
    Group { types: "float", rows: &["convert.to.fp16: i16 (T finite)"] },
    Group {
        types: "i1*8 i7*4 i32*4 i128*2",
        rows: &[
            "vector.reduce.add vector.reduce.mul vector.reduce.and vector.reduce.or vector.reduce.xor: E (T)",
            "vector.reduce.smin vector.reduce.smax vector.reduce.umin vector.reduce.umax: E (T)",
            "vector.reverse: T (T)",
            "vector.splice.left vector.splice.right: T (T, T, i32 1)",
        ],
    },
    Group {
        types: "float*4 double*3",
        rows: &[
            "vector.reduce.fadd vector.reduce.fmul: E (E, T)",
            "vector.reduce.fmin vector.reduce.fmax: E (T nonzero)",
            "vector.reduce.fminimum vector.reduce.fmaximum: E (T)",
        ],
    },
    // The order of more terms is left open.
    Group { types: "float*4", rows: &["vector.partial.reduce.fadd: T (T, T)"] },
    Group { types: "i32*4", rows: &["vector.partial.reduce.add: T (T, E*16)"] },
    Group {
        types: "i16*2",
        rows: &[
            "vector.extract: T (E*8, i64 4)",
            "vector.insert: E*8 (E*8, T, i64 2)",
            "vector.interleave2: E*4 (T, T)",
            "vector.interleave3: E*6 (T, T, T)",
            "vector.interleave4: E*8 (T, T, T, T)",
            "vector.deinterleave2: T T (E*4)",
            "matrix.transpose: E*6 (E*6, i32 2, i32 3)",
            "matrix.multiply: E*4 (E*6, E*6, i32 2, i32 3, i32 2)",
            "matrix.column.major.load: E*6 (ptr, i64 5, i1 false, i32 3, i32 2)",
            "matrix.column.major.store: (E*6, ptr, i64 5, i1 false, i32 3, i32 2)",
        ],
    },
    Group {
        types: "i8*8 i32*4 i64*2",
        rows: &[
            "stepvector: T ()",
            "get.active.lane.mask: i1# (i32 positive, i32 positive)",
            "experimental.get.vector.length: i32 (i64 positive, i32 8, i1 false)",
            "experimental.cttz.elts: i32 (i1#, i1 false)",
            "experimental.vector.compress: T (T, i1#, T)",
            "experimental.vector.extract.last.active: E (T, i1#, E)",
            "experimental.vector.match: i1# (T small, E*2 small, i1#)",
            "experimental.vector.histogram.add experimental.vector.histogram.uadd.sat: (ptr#, E, i1#)",
            "experimental.vector.histogram.umin experimental.vector.histogram.umax: (ptr#, E, i1#)",
            "vp.merge: T (i1#, T, T, i32 1)",
            "vp.reduce.add vp.reduce.smin: E (E, T, i1#, i32 2)",
            "vp.store: (T, ptr, i1#, i32 2)",
        ],
    },
    Group {
        types: "i8*8 i32*3 double*2 i128*2",
        rows: &[
            "masked.load masked.expandload: T (ptr, i1#, T)",
            "masked.gather: T (ptr#, i1#, T)",
            "masked.store masked.compressstore: (T, ptr, i1#)",
            "masked.scatter: (T, ptr#, i1#)",
        ],
    },
    Group {
        types: "i32 i64",
        rows: &[
            "memcpy memcpy.inline: (ptr, ptr far, T positive, i1 false)",
            "memmove: (ptr, ptr, T positive, i1 false)",
            "memset memset.inline: (ptr, i8, T positive, i1 false)",
            "experimental.memset.pattern: (ptr, T, i64 5, i1 false)",
        ],
    },
];

/// LLVM asks the host's C library, whose last bits may differ.
pub const APPROXIMATE: &[Group] = &[Group {
    types: "float double",
    rows: &[
        "sin cos tan asin acos atan sinh cosh tanh exp exp2 exp10 log log2 log10: T (T)",
        "sin cos tan asin acos atan sinh cosh tanh exp exp2 exp10 log log2 log10: T (T small)",
        "sincos: T T (T)",
        "pow atan2: T (T, T)",
        "pow atan2: T (T positive, T small)",
        "powi: T (T small, i32 -3)",
    ],
}];
