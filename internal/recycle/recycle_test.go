package recycle

import "testing"

func TestSizeClasses(t *testing.T) {
	sizes := map[int]int{}
	for size := 1; size < 1<<27; size += 1 + size/50 {
		class, rounded := sizeClass(size)
		again, _ := sizeClass(rounded)
		if rounded < size || rounded > max(size+size/4, bufferBytesMin) || again != class || sizes[class] != 0 && sizes[class] != rounded {
			t.Fatalf("size %d: class %d of %d bytes", size, class, rounded)
		}
		sizes[class] = rounded
	}
}

func TestABufferServesAnySizeOfItsClass(t *testing.T) {
	var b Buffers
	for _, size := range []int{4100, 5120, 4097, 5121, 0, 1024} {
		buffer := b.Get(size)
		if len(*buffer) != size || cap(*buffer) != Rounded(size) {
			t.Errorf("asked for %d bytes and got %d of %d", size, len(*buffer), cap(*buffer))
		}
		b.Put(buffer)
	}
}
