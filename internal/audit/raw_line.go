package audit

import (
	"bytes"
	"strconv"
)

// Decoding a line takes twenty times as long as hashing it. These functions read
// a line as keygrant writes it, so that only the records that are wanted are decoded.

// successor returns the number and hash of a line, if it is the intact record after prev.
// Any other line must be parsed to find what is wrong with it, if anything.
func successor(prev Record, line []byte) (next Record, ok bool) {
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

// rawField returns a text field as it is written, with its escapes, or nil.
// No value can pass for a field's name, as JSON escapes the quotation marks in it.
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
