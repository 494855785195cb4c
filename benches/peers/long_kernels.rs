//! Kernels of any length, each long in another way. Tests use them too.

/// Each takes one buffer of floats, and changes the thread's own element, or for a vector the first elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Long {
    Math,
    Accesses,
    Vector,
    Branches,
    Calls,
    Reductions,
}

impl Long {
    pub fn source(self, length: usize) -> String {
        let all =
            |step: &dyn Fn(usize, usize) -> String| (0..length).map(|i| step(i, i + 1)).collect::<String>();
        let (mut functions, mut last) = (String::new(), format!("%x{length}"));
        let body = match self {
            Self::Math => all(&|i, next| match i % 3 {
                0 => format!("%x{next} = math.exp %x{i} : f32\n"),
                1 => format!("%x{next} = arith.mulf %x{i}, %x{} : f32\n", i - 1),
                _ => format!("%x{next} = arith.subf %x{i}, %x0 : f32\n"),
            }),
            Self::Accesses => all(&|i, next| {
                format!(
                    "%c{i} = arith.constant {} : index\n%j{i} = arith.addi %i, %c{i} : index
                    %y{i} = memref.load %m[%j{i}] : memref<?xf32>\n%x{next} = arith.addf %y{i}, %x{i} : f32
                    memref.store %x{next}, %m[%j{i}] : memref<?xf32>\n",
                    32 * next
                )
            }),
            Self::Vector => {
                last = "%y".into();
                format!(
                    "%v = vector.load %m[%i] : memref<?xf32>, vector<{length}xf32>\n%w = arith.mulf %v, %v : vector<{length}xf32>
                    vector.store %w, %m[%i] : memref<?xf32>, vector<{length}xf32>\n%y = arith.mulf %x0, %x0 : f32\n"
                )
            }
            Self::Branches => all(&|i, next| {
                format!(
                    "%c{i} = arith.constant {i}.5 : f32\n%p{i} = arith.cmpf ogt, %x{i}, %c{i} : f32
                    %x{next} = scf.if %p{i} -> f32 {{\nmemref.store %x{i}, %m[%i] : memref<?xf32>\nscf.yield %x0 : f32
                    }} else {{\n%y = arith.addf %x{i}, %c{i} : f32\nscf.yield %y : f32 }}\n"
                )
            }),
            Self::Calls => {
                functions = "func.func private @f0(%x: f32) -> f32 { return %x : f32 }\n".to_owned()
                    + &all(&|i, next| {
                        format!(
                            "func.func private @f{next}(%x: f32) -> f32 {{\n%y = func.call @f{i}(%x) : (f32) -> f32
                            %z = arith.addf %y, %x : f32\nreturn %z : f32 }}\n"
                        )
                    });
                format!("{last} = func.call @f{length}(%x0) : (f32) -> f32\n")
            }
            Self::Reductions => all(&|i, next| {
                format!(
                    "%r{i} = gpu.all_reduce add %x{i} uniform {{}} : (f32) -> f32\n%x{next} = arith.mulf %r{i}, %x0 : f32\n"
                )
            }),
        };
        format!(
            "gpu.module @kernels {{ {functions}gpu.func @k(%m: memref<?xf32>) kernel {{
            %i = gpu.thread_id x\n%x0 = memref.load %m[%i] : memref<?xf32>
            {body}memref.store {last}, %m[%i] : memref<?xf32>\ngpu.return }} }}"
        )
    }
}
