; Each `@case_` function runs in every thread `%t`, and writes to that thread's own 128 bytes at `%out`.
; Nothing here depends on padding, byte offsets or addresses that differ between the host and a GPU.

%pair = type { i8, i64 }
%nest = type { i16, [2 x %pair], {}, <2 x float>, [0 x i32], i1 }
%tight = type <{ i8, i32, i16, i64 }>

define internal i64 @noise(i32 %t) noinline {
  %wide = zext i32 %t to i64
  %next = add i64 %wide, 1
  %bits = mul i64 %next, -7046029254386353131
  ret i64 %bits
}

define internal void @put(ptr %out, i32 %word, i64 %value) {
  %at = getelementptr i64, ptr %out, i32 %word
  store i64 %value, ptr %at
  ret void
}

define internal i64 @get(ptr %out, i32 %word) {
  %at = getelementptr i64, ptr %out, i32 %word
  %value = load volatile i64, ptr %at
  ret i64 %value
}

define internal i1 @has(i32 %t, i32 %bits) {
  %some = and i32 %t, %bits
  %any = icmp ne i32 %some, 0
  ret i1 %any
}

define internal %nest @exchange(%nest %given) noinline {
  %first = extractvalue %nest %given, 1, 0
  %second = extractvalue %nest %given, 1, 1
  %half = insertvalue %nest %given, %pair %first, 1, 1
  %whole = insertvalue %nest %half, %pair %second, 1, 0
  ret %nest %whole
}

define internal void @case_aggregates(i32 %t, ptr %out) {
  %slot = alloca %nest
  %x = call i64 @noise(i32 %t)
  %odd = call i1 @has(i32 %t, i32 1)
  %a = insertvalue %nest { i16 -2, [2 x %pair] [%pair { i8 1, i64 2 }, %pair zeroinitializer], {} {},
                           <2 x float> <float 1.5, float -2.0>, [0 x i32] [], i1 true }, i64 %x, 1, 1, 1
  %b = call %nest @exchange(%nest %a)
  %chosen = select i1 %odd, %nest %a, %nest %b
  %frozen = freeze %nest %chosen
  store volatile %nest %frozen, ptr %slot
  %field = getelementptr %nest, ptr %slot, i32 0, i32 1, i1 false, i32 1
  %part = load i64, ptr %field
  call void @put(ptr %out, i32 0, i64 %part)
  %back = load volatile %nest, ptr %slot
  %other = extractvalue %nest %back, 1, 1, 1
  call void @put(ptr %out, i32 1, i64 %other)
  %floats = extractvalue %nest %back, 3
  %bits = bitcast <2 x float> %floats to i64
  call void @put(ptr %out, i32 2, i64 %bits)
  %flag = extractvalue %nest %back, 5
  %flags = sext i1 %flag to i64
  call void @put(ptr %out, i32 3, i64 %flags)
  %packed = insertvalue %tight <{ i8 1, i32 -3, i16 5, i64 poison }>, i64 %x, 3
  %at = getelementptr i8, ptr %out, i32 33
  store %tight %packed, ptr %at, align 1
  ret void
}

define internal void @case_phis_that_swap(i32 %t, ptr %out) {
entry:
  %seed = call i64 @noise(i32 %t)
  br label %loop
loop:
  %x = phi i64 [ 1, %entry ], [ %y, %loop ]
  %y = phi i64 [ 2, %entry ], [ %z, %loop ]
  %z = phi i64 [ %seed, %entry ], [ %x, %loop ]
  %p = phi { i64, i1 } [ { i64 7, i1 true }, %entry ], [ %q, %loop ]
  %q = phi { i64, i1 } [ zeroinitializer, %entry ], [ %p, %loop ]
  %count = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = add i32 %count, 1
  %more = icmp ult i32 %count, %t
  br i1 %more, label %loop, label %end
end:
  %kept = extractvalue { i64, i1 } %p, 0
  %last = zext i32 %count to i64
  call void @put(ptr %out, i32 0, i64 %x)
  call void @put(ptr %out, i32 1, i64 %y)
  call void @put(ptr %out, i32 2, i64 %z)
  call void @put(ptr %out, i32 3, i64 %kept)
  call void @put(ptr %out, i32 4, i64 %last)
  ret void
}

define internal void @case_switches(i32 %t, ptr %out) {
entry:
  %small = trunc i32 %t to i3
  switch i3 %small, label %wide [ i3 -1, label %join
                                  i3 2, label %join
                                  i3 -4, label %none ]
none:
  switch i32 %t, label %both []
both:
  %odd = call i1 @has(i32 %t, i32 8)
  br i1 %odd, label %join, label %join
wide:
  %long = zext i32 %t to i128
  %high = shl i128 %long, 62
  switch i128 %high, label %flag [ i128 0, label %zero
                                   i128 u0x20000000000000000, label %join
                                   i128 u0x14000000000000000, label %join ]
flag:
  %bit = trunc i32 %t to i1
  switch i1 %bit, label %never [ i1 true, label %join
                                 i1 false, label %zero ]
zero:
  br label %join
never:
  unreachable
dead:
  %itself = add i64 %itself, 1
  br label %join
join:
  %way = phi i64 [ 1, %entry ], [ 1, %entry ], [ 2, %both ], [ 2, %both ], [ 3, %wide ], [ 3, %wide ],
                 [ 4, %flag ], [ 5, %zero ], [ %itself, %dead ]
  store i64 %way, ptr %out
  ret void
}

; A definition may come after its use in the text.
define internal void @case_irreducible_loops(i32 %t, ptr %out) {
entry:
  br label %start
end:
  %result = phi i64 [ %a.next, %a ], [ %b.next, %b ], [ %c.next, %c ]
  %sum = add i64 %result, %seed
  store i64 %sum, ptr %out
  ret void
a:
  %a.value = phi i64 [ %seed, %start ], [ %b.next, %b ], [ %c.next, %c ]
  %a.next = lshr i64 %a.value, 1
  %a.way = trunc i64 %a.next to i4
  switch i4 %a.way, label %b [ i4 0, label %end
                               i4 5, label %c ]
b:
  %b.value = phi i64 [ %seed, %start ], [ %a.next, %a ], [ %b.next, %b ]
  %b.next = udiv i64 %b.value, 3
  %b.way = trunc i64 %b.next to i5
  switch i5 %b.way, label %a [ i5 0, label %end
                               i5 1, label %b ]
c:
  %c.value = phi i64 [ %seed, %start ], [ %a.next, %a ]
  %c.next = lshr i64 %c.value, 7
  %c.done = icmp eq i64 %c.next, 0
  br i1 %c.done, label %end, label %a
start:
  %seed = call i64 @noise(i32 %t)
  %way = urem i32 %t, 3
  switch i32 %way, label %a [ i32 1, label %b
                              i32 2, label %c ]
}

define internal void @case_vector_elements(i32 %t, ptr %out) {
  %x = call i64 @noise(i32 %t)
  %index = trunc i32 %t to i2
  %shorts = bitcast i64 %x to <4 x i16>
  %one = extractelement <4 x i16> %shorts, i2 %index
  %far = zext i2 %index to i128
  %more = insertelement <4 x i16> <i16 1, i16 2, i16 3, i16 4>, i16 %one, i128 %far
  %mixed = shufflevector <4 x i16> %shorts, <4 x i16> %more, <6 x i32> <i32 7, i32 0, i32 poison, i32 5, i32 4, i32 6>
  %whole = insertelement <6 x i16> %mixed, i16 9, i32 2
  store <6 x i16> %whole, ptr %out, align 8
  %first = shufflevector <4 x i16> %shorts, <4 x i16> poison, <2 x i32> zeroinitializer
  %wide = sext <2 x i16> %first to <2 x i128>
  %low = trunc i32 %t to i1
  %changed = insertelement <2 x i128> %wide, i128 u0x123456789abcdef0123, i1 %low
  %second = extractelement <2 x i128> %changed, i1 true
  %at = getelementptr i8, ptr %out, i32 16
  store i128 %second, ptr %at, align 8
  %beyond = extractelement <4 x i16> %shorts, i32 %t
  %past = insertelement <4 x i16> %shorts, i16 0, i32 77
  ret void
}

define internal void @case_vectors_of_pointers(i32 %t, ptr %out) {
  %slot = alloca <4 x ptr>
  %turn = insertelement <4 x i32> poison, i32 %t, i32 0
  %turns = shufflevector <4 x i32> %turn, <4 x i32> poison, <4 x i32> zeroinitializer
  %moved = add <4 x i32> %turns, <i32 0, i32 1, i32 2, i32 3>
  %index = and <4 x i32> %moved, splat (i32 3)
  %pairs = getelementptr { i32, i64 }, ptr %out, <4 x i32> %index, i32 1
  %before = getelementptr i32, <4 x ptr> %pairs, i8 -1
  %fields = getelementptr { i32, i32 }, <4 x ptr> %pairs, <4 x i64> zeroinitializer, <4 x i32> splat (i32 1)
  %early = icmp ult <4 x i32> %index, splat (i32 2)
  %chosen = select <4 x i1> %early, <4 x ptr> %before, <4 x ptr> %fields
  store volatile <4 x ptr> %chosen, ptr %slot
  %back = load volatile <4 x ptr>, ptr %slot
  %global = addrspacecast <4 x ptr> %back to <4 x ptr addrspace(1)>
  %numbers = ptrtoint <4 x ptr addrspace(1)> %global to <4 x i64>
  %again = inttoptr <4 x i64> %numbers to <4 x ptr addrspace(1)>
  call void @llvm.masked.scatter(<4 x i32> %moved, <4 x ptr addrspace(1)> align 4 %again, <4 x i1> splat (i1 true))
  %third = extractelement <4 x ptr> %pairs, i32 2
  store i8 -1, ptr %third
  %order = icmp ult <4 x ptr> %chosen, %pairs
  %bits = bitcast <4 x i1> %order to i4
  %word = zext i4 %bits to i64
  call void @put(ptr %out, i32 8, i64 %word)
  ret void
}

define internal <5 x i1> @invert(<5 x i1> %bits) noinline {
  %others = xor <5 x i1> %bits, splat (i1 true)
  ret <5 x i1> %others
}

define internal void @case_vectors_of_bits(i32 %t, ptr %out) {
  %x = call i64 @noise(i32 %t)
  store volatile i64 %x, ptr %out
  %bits = load volatile <16 x i1>, ptr %out, align 2
  %bytes = sext <16 x i1> %bits to <16 x i8>
  %second = getelementptr i8, ptr %out, i32 16
  store <16 x i8> %bytes, ptr %second
  %five = shufflevector <16 x i1> %bits, <16 x i1> poison, <5 x i32> <i32 9, i32 1, i32 15, i32 3, i32 4>
  %others = call <5 x i1> @invert(<5 x i1> %five)
  %eight = shufflevector <5 x i1> %five, <5 x i1> %others, <8 x i32> <i32 0, i32 1, i32 2, i32 5, i32 6, i32 7, i32 8, i32 9>
  %third = getelementptr i8, ptr %out, i32 33
  store <8 x i1> %eight, ptr %third, align 1
  %nibbles = load volatile <4 x i4>, ptr %out, align 2
  %turned = shufflevector <4 x i4> %nibbles, <4 x i4> poison, <4 x i32> <i32 3, i32 0, i32 1, i32 2>
  %fourth = getelementptr i8, ptr %out, i32 40
  store <4 x i4> %turned, ptr %fourth, align 2
  ret void
}

define internal void @case_odd_sizes(i32 %t, ptr %out) {
  %slot = alloca i77
  %x = call i64 @noise(i32 %t)
  %y = mul i64 %x, %x
  call void @put(ptr %out, i32 0, i64 %x)
  call void @put(ptr %out, i32 1, i64 %y)
  %from = getelementptr i8, ptr %out, i32 1
  %i24 = load volatile i24, ptr %from, align 1
  %i56 = load volatile i56, ptr %out, align 8
  %i104 = load volatile i104, ptr %from, align 1
  %three = load volatile <3 x i16>, ptr %out, align 2
  %triples = load volatile <3 x i24>, ptr %from, align 1
  %double = load volatile double, ptr %from, align 1
  %a = getelementptr i8, ptr %out, i32 20
  store i24 %i24, ptr %a, align 4
  %b = getelementptr i8, ptr %out, i32 25
  store i56 %i56, ptr %b, align 1
  %c = getelementptr i8, ptr %out, i32 34
  store i104 %i104, ptr %c, align 2
  %d = getelementptr i8, ptr %out, i32 48
  store <3 x i16> %three, ptr %d, align 8
  %e = getelementptr i8, ptr %out, i32 57
  store <3 x i24> %triples, ptr %e, align 1
  %f = getelementptr i8, ptr %out, i32 67
  store double %double, ptr %f, align 1
  %i77 = trunc i104 %i104 to i77
  store volatile i77 %i77, ptr %slot
  %back = load volatile i77, ptr %slot
  %top = ashr i77 %back, 40
  %word = trunc i77 %top to i64
  call void @put(ptr %out, i32 10, i64 %word)
  ret void
}

@numbers = internal addrspace(1) constant [4 x i32] [i32 10, i32 20, i32 30, i32 40]
@text = private addrspace(1) constant [8 x i8] c"a\00\FFtext\00", align 8
@zeros = internal addrspace(1) global [3 x i64] zeroinitializer
@record = internal addrspace(1) global { i8, ptr, half, <2 x i16>, ptr addrspace(1), i64, double } {
  i8 1,
  ptr getelementptr (i32, ptr addrspacecast (ptr addrspace(1) @numbers to ptr), i32 2),
  half 1.5,
  <2 x i16> <i16 -1, i16 7>,
  ptr addrspace(1) @text,
  i64 ptrtoint (ptr addrspace(1) getelementptr (i8, ptr addrspace(1) @numbers, i32 12) to i64),
  double -0.0 }

define internal void @case_constants(i32 %t, ptr %out) {
  %record = load volatile { i8, ptr, half, <2 x i16>, ptr addrspace(1), i64, double }, ptr addrspace(1) @record
  %third = extractvalue { i8, ptr, half, <2 x i16>, ptr addrspace(1), i64, double } %record, 1
  %text = extractvalue { i8, ptr, half, <2 x i16>, ptr addrspace(1), i64, double } %record, 4
  %address = extractvalue { i8, ptr, half, <2 x i16>, ptr addrspace(1), i64, double } %record, 5
  %shorts = extractvalue { i8, ptr, half, <2 x i16>, ptr addrspace(1), i64, double } %record, 3
  %two = load i64, ptr %third, align 4
  call void @put(ptr %out, i32 0, i64 %two)
  %letters = load i64, ptr addrspace(1) %text
  call void @put(ptr %out, i32 1, i64 %letters)
  %distance = sub i64 %address, ptrtoint (ptr addrspace(1) @numbers to i64)
  call void @put(ptr %out, i32 2, i64 %distance)
  %at = getelementptr i8, ptr %out, i32 24
  store <2 x i16> %shorts, ptr %at
  %sum = load i64, ptr addrspace(1) inttoptr (i64 add (i64 ptrtoint (ptr addrspace(1) @numbers to i64), i64 4) to ptr addrspace(1)), align 4
  call void @put(ptr %out, i32 4, i64 %sum)
  call void @put(ptr %out, i32 5, i64 ptrtoint (ptr getelementptr (%pair, ptr null, i32 3, i32 1) to i64))
  %same = xor i64 xor (i64 ptrtoint (ptr addrspace(1) @zeros to i64), i64 5), ptrtoint (ptr addrspace(1) @zeros to i64)
  call void @put(ptr %out, i32 6, i64 %same)
  %low = trunc i32 %t to i1
  %either = extractelement <2 x ptr addrspace(1)> <ptr addrspace(1) @text, ptr addrspace(1) @zeros>, i1 %low
  %first = load volatile i64, ptr addrspace(1) %either
  call void @put(ptr %out, i32 7, i64 %first)
  br i1 %low, label %odd, label %end
odd:
  br label %end
end:
  %joined = phi ptr addrspace(1) [ getelementptr (i32, ptr addrspace(1) @numbers, i32 1), %0 ], [ @text, %odd ]
  %last = load i64, ptr addrspace(1) %joined, align 4
  call void @put(ptr %out, i32 8, i64 %last)
  ret void
}

@middle = internal alias i32, getelementptr (i32, ptr addrspace(1) @numbers, i32 1)
@centre = internal alias i32, ptr addrspace(1) @middle
@static = internal alias i64 (i32), ptr @noise

define internal void @case_aliases(i32 %t, ptr %out) {
  %x = call i64 @static(i32 %t)
  call void @put(ptr %out, i32 0, i64 %x)
  %y = load i64, ptr addrspace(1) @centre, align 4
  call void @put(ptr %out, i32 1, i64 %y)
  %same = icmp eq ptr @static, @noise
  %word = zext i1 %same to i64
  call void @put(ptr %out, i32 2, i64 %word)
  ret void
}

define internal i64 @spoil(ptr byval([3 x i64]) align 8 %copy, i32 %word) noinline {
  %old = call i64 @get(ptr %copy, i32 %word)
  call void @put(ptr %copy, i32 1, i64 99)
  %new = call i64 @get(ptr %copy, i32 %word)
  %sum = add i64 %old, %new
  ret i64 %sum
}

@spoilers = internal addrspace(1) global ptr @spoil

define internal void @case_byval(i32 %t, ptr %out) {
  %x = call i64 @noise(i32 %t)
  call void @put(ptr %out, i32 1, i64 %x)
  %word = urem i32 %t, 3
  %direct = call i64 @spoil(ptr byval([3 x i64]) align 8 %out, i32 %word)
  call void @put(ptr %out, i32 3, i64 %direct)
  %callee = load volatile ptr, ptr addrspace(1) @spoilers
  %indirect = call i64 %callee(ptr byval([3 x i64]) align 8 %out, i32 %word)
  call void @put(ptr %out, i32 4, i64 %indirect)
  ret void
}

define internal i64 @triangle(i32 %n) {
  %slot = alloca i64
  %wide = zext i32 %n to i64
  store volatile i64 %wide, ptr %slot
  %done = icmp eq i32 %n, 0
  br i1 %done, label %end, label %deeper
deeper:
  %less = sub i32 %n, 1
  %rest = call i64 @triangle(i32 %less)
  br label %end
end:
  %below = phi i64 [ 0, %0 ], [ %rest, %deeper ]
  %own = load volatile i64, ptr %slot
  %sum = add i64 %below, %own
  ret i64 %sum
}

@functions = internal addrspace(1) constant [3 x ptr] [ptr @noise, ptr null, ptr @triangle]

define internal void @case_indirect_calls(i32 %t, ptr %out) {
  %index = urem i32 %t, 3
  %entry = getelementptr ptr, ptr addrspace(1) @functions, i32 %index
  %callee = load ptr, ptr addrspace(1) %entry
  %absent = icmp eq ptr %callee, null
  br i1 %absent, label %end, label %call
call:
  %result = tail call i64 %callee(i32 %t)
  store i64 %result, ptr %out
  br label %end
end:
  ret void
}

define internal void @case_exchanges(i32 %t, ptr %out) {
  %low = trunc i32 %t to i8
  %expected = and i8 %low, 1
  %byte = getelementptr i8, ptr %out, i32 3
  %a = cmpxchg ptr %byte, i8 %expected, i8 -5 seq_cst monotonic
  %a.done = extractvalue { i8, i1 } %a, 1
  %a.word = zext i1 %a.done to i64
  call void @put(ptr %out, i32 1, i64 %a.word)
  fence acq_rel
  %b = cmpxchg volatile ptr %out, i64 0, i64 77 acquire acquire
  %b.old = extractvalue { i64, i1 } %b, 0
  %third = getelementptr i64, ptr %out, i32 2
  store atomic i64 %b.old, ptr %third release, align 8
  %fourth = getelementptr i64, ptr %out, i32 3
  %c = cmpxchg ptr %fourth, ptr null, ptr %third syncscope("singlethread") monotonic monotonic
  %pointer = atomicrmw xchg ptr %fourth, ptr null monotonic
  %float = load atomic double, ptr %pointer unordered, align 8
  store atomic double %float, ptr %fourth seq_cst, align 8
  ; All threads count in the first one's memory.
  %back = mul i32 %t, -128
  %first = getelementptr i8, ptr %out, i32 %back
  %count = getelementptr i16, ptr %first, i32 21
  %d = atomicrmw add ptr %count, i16 3 monotonic
  ret void
}

define internal i32 @personality() {
  ret i32 0
}

define internal void @case_invoke(i32 %t, ptr %out) personality ptr @personality {
  %x = invoke i64 @noise(i32 %t) to label %done unwind label %thrown
done:
  store i64 %x, ptr %out
  ret void
thrown:
  %exception = landingpad { ptr, i32 } cleanup
  store i64 1, ptr %out
  unreachable
}
