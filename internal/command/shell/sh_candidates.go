package shell

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

var allArguments = Word{Text: "${@}", Splits: true}

// addCandidate records a value that a variable may have.
func (s *shWalker) addCandidate(name string, value Word) {
	for _, text := range s.literalValues(value) {
		if s.Spend(len(s.candidates[name])) && !slices.Contains(s.candidates[name], text) {
			s.candidates[name] = append(s.candidates[name], text)
		}
	}
}

// literalValues returns the literal texts that a word may have, using the candidates of the variables in it.
func (s *shWalker) literalValues(value Word) (texts []string) {
	for _, words := range append(s.variants([]Word{value}), []Word{value}) {
		if word := JoinWords(words); word.Fixed && word.Text != "" && !strings.Contains(word.Text, "$") {
			texts = append(texts, word.Text)
		}
	}
	return texts
}

// withArguments calls walk for a script or a function, with args as the candidates for $1, $2 and so on.
func (s *shWalker) withArguments(args []Word, walk func()) {
	outer, inner := map[string][]string{}, map[string][]string{}
	for i := 1; i < len(args); i++ {
		name := strconv.Itoa(i)
		outer[name], inner[name] = s.candidates[name], s.literalValues(args[i])
	}
	arguments := s.arguments
	s.arguments = args[1:]
	maps.Copy(s.candidates, inner)
	walk()
	s.arguments = arguments
	maps.Copy(s.candidates, outer)
}

// variants returns copies of words with candidates in place of their variables. Each candidate is used at least once.
// Variants only add pins and warnings. The original words decide whether there is a grant.
func (s *shWalker) variants(words []Word) (variants [][]Word) {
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
				variant = append(variant, s.substitute(word, turn)...)
			}
		}
		if !s.Spend(100 + len(JoinWords(variant).Text)) {
			break
		}
		variants = append(variants, variant)
	}
	return variants
}

// substitute replaces each variable in word with its candidate number turn.
func (s *shWalker) substitute(word Word, turn int) []Word {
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
