package events

import (
	"github.com/segmentio/asm/cpu"
	"github.com/segmentio/asm/cpu/x86"
)

// The JSON parser checks each string with an AVX2 routine that mixes in SSE instructions and ends
// without VZEROUPPER. On some processors the stalls double the cost of Decode (see BenchmarkDecode).
func init() { cpu.X86 &^= x86.CPU(x86.AVX2) }
