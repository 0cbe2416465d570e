package shell

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

var allArguments = Word{Text: "${@}", Splits: true}

// offer notes a value that a variable may have.
func (s *sh) offer(name string, value Word) {
	for _, text := range s.writtenOut(value) {
		if s.Spend(len(s.candidates[name])) && !slices.Contains(s.candidates[name], text) {
			s.candidates[name] = append(s.candidates[name], text)
		}
	}
}

// writtenOut returns a word's text, or if it is made from variables, those of its variants that are whole.
func (s *sh) writtenOut(value Word) (texts []string) {
	for _, words := range append(s.variants([]Word{value}), []Word{value}) {
		if word := JoinWords(words); word.Fixed && word.Text != "" && !strings.Contains(word.Text, "$") {
			texts = append(texts, word.Text)
		}
	}
	return texts
}

// withArguments walks a script or a function, in which $1 and the rest may be these.
func (s *sh) withArguments(args []Word, walk func()) {
	outer, inner := map[string][]string{}, map[string][]string{}
	for i := 1; i < len(args); i++ {
		name := strconv.Itoa(i)
		outer[name], inner[name] = s.candidates[name], s.writtenOut(args[i])
	}
	arguments := s.arguments
	s.arguments = args[1:]
	maps.Copy(s.candidates, inner)
	walk()
	s.arguments = arguments
	maps.Copy(s.candidates, outer)
}

// variants returns words with their variables' candidates put in, so that each is used at least once.
// They only add to what is pinned and warned of: the words as they stand decide on the grant.
func (s *sh) variants(words []Word) (variants [][]Word) {
	count := 0
	if len(s.arguments) > 0 && slices.Contains(words, allArguments) {
		count = 1
	}
	for _, name := range JoinWords(words).Vars() {
		count = max(count, len(s.candidates[name]))
	}
	for turn := range count {
		var variant []Word
		for _, word := range words {
			if s.Spend(len(s.arguments)) {
				variant = append(variant, s.filledIn(word, turn)...)
			}
		}
		if !s.Spend(100 + len(JoinWords(variant).Text)) {
			break
		}
		variants = append(variants, variant)
	}
	return variants
}

func (s *sh) filledIn(word Word, turn int) []Word {
	if word == allArguments && len(s.arguments) > 0 {
		return s.arguments
	}
	text := word.Text
	for _, name := range word.Vars() {
		if values := s.candidates[name]; values != nil {
			value := values[turn%len(values)]
			if !s.Spend(len(text) + len(value)*strings.Count(text, "${"+name+"}")) {
				break
			}
			text = strings.NewReplacer("${"+name+"}${…}", value, "${"+name+"}", value).Replace(text)
		}
	}
	switch parts := strings.Fields(text); {
	case text == word.Text:
		return []Word{word}
	case strings.Contains(text, "${"):
		return []Word{{Text: text, Splits: word.Splits}}
	case word.Splits && len(parts) > 1:
		return Words(parts...)
	}
	return Words(text)
}
