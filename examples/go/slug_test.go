package slug

import "testing"

const title = "Ten Things That Nobody Told You About Benchmarks (Part 2)"

func TestMake(t *testing.T) {
	if got := Make("Hello, World!"); got != "hello-world" {
		t.Errorf("got %q", got)
	}
}

func BenchmarkMake(b *testing.B) {
	for b.Loop() {
		Make(title)
	}
}
