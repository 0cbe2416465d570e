package redact

import (
	"encoding/binary"
	"math/bits"
)

// A bloomFilter is a set of 64-bit keys with about one false positive in 200. A key sets a few bits of one word, so a
// lookup is one memory access.
type bloomFilter struct {
	words []uint64
	shift uint8 // leaves enough of a hash's top bits to choose a word
}

const (
	mix1 = 0x9E3779B97F4A7C15
	mix2 = 0xC2B2AE3D27D4EB4F
)

// patterns holds the bits that a key can set. Looking them up is quicker than shifting them into place.
var patterns = func() (p [1024]uint64) {
	for i := range p {
		h := uint64(i+1) * mix1
		h = (h ^ h>>32) * mix2
		p[i] = 1<<(h>>58) | 1<<(h>>52&63) | 1<<(h>>46&63) | 1<<(h>>40&63)
	}
	return p
}()

func newBloomFilter(keys int) bloomFilter {
	size := max(10, bits.Len(uint(keys/3)))
	if keys > 1<<18 {
		size-- // beyond the processor's cache, a smaller table is worth a few more false positives
	}
	return bloomFilter{words: make([]uint64, 1<<size), shift: uint8(64 - size)}
}

// locate returns the word and the bits for key. Only the top of the product depends on all of the key.
func (f bloomFilter) locate(key uint64) (word *uint64, pattern uint64) {
	h := key * mix1
	return &f.words[h>>(f.shift&63)], patterns[h>>36%uint64(len(patterns))]
}

func (f bloomFilter) add(key uint64) {
	word, pattern := f.locate(key)
	*word |= pattern
}

func (f bloomFilter) has(key uint64) bool {
	word, pattern := f.locate(key)
	return *word&pattern == pattern
}

// next returns the first offset of at, at+stride, ... whose 8 bytes, masked with keep, are in the filter. If there is
// none, it returns the first offset that is within 8 bytes of the end.
func (f bloomFilter) next(text []byte, at, stride int, keep uint64) int {
	for ; at+8 <= len(text); at += stride {
		if f.has(binary.LittleEndian.Uint64(text[at:at+8]) & keep) {
			break
		}
	}
	return at
}

// nextRun is like next, for whole windows at runStride. Masking spends nearly all its time here, so the loop is unrolled.
func (f bloomFilter) nextRun(text []byte, at int) int {
	const step = 4 * runStride
	for ; at+step <= len(text); at += step {
		block := (*[step]byte)(text[at : at+step])
		switch {
		case f.has(binary.LittleEndian.Uint64(block[:])):
			return at
		case f.has(binary.LittleEndian.Uint64(block[runStride:])):
			return at + runStride
		case f.has(binary.LittleEndian.Uint64(block[2*runStride:])):
			return at + 2*runStride
		case f.has(binary.LittleEndian.Uint64(block[3*runStride:])):
			return at + 3*runStride
		}
	}
	return f.next(text, at, runStride, ^uint64(0))
}
