package audit

import (
	"bytes"
	"strconv"
)

// Decoding a line takes twenty times as long as hashing it.
// These functions read raw lines, in the exact form that keygrant writes, so that only the wanted records are decoded.

// verifyNext returns the number and hash of a line, if it is the intact record after prev.
// Otherwise ok is false, and the caller must parse the line to find out whether it is broken.
func verifyNext(prev Record, line []byte) (next Record, ok bool) {
	start := strconv.AppendInt([]byte(`{"v":1,"seq":`), prev.Seq+1, 10)
	at := bytes.LastIndex(line, []byte(hashField))
	if at < 0 || !bytes.HasPrefix(line, append(start, ',')) {
		return next, false
	}
	body := line[:at]
	next.Seq, next.Hash = prev.Seq+1, digest(body)
	isLinked := bytes.HasSuffix(body, []byte(`,"prev":"`+prev.Hash+`"`))
	return next, isLinked && string(line[at:]) == hashField+next.Hash+`"}`
}

// rawField returns a string field with its escapes still in it, or nil.
// A value cannot be mistaken for a field's name, because JSON escapes its quotation marks.
func rawField(line []byte, name string) []byte {
	_, rest, _ := bytes.Cut(line, []byte(`,"`+name+`":"`))
	for i := 0; i < len(rest); i++ {
		switch rest[i] {
		case '\\':
			i++
		case '"':
			return rest[:i]
		}
	}
	return nil
}
