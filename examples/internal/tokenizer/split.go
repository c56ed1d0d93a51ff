package tokenizer

import (
	"cmp"
	"fmt"
	"iter"
	"strings"
	"unicode"

	"github.com/dlclark/regexp2/v2"
)

// split is a pre_tokenizer of tokenizer.json.
type split struct {
	Type, Behavior   string
	Pattern          struct{ Regex string }
	Pretokenizers    []split
	IndividualDigits bool  `json:"individual_digits"`
	AddPrefixSpace   bool  `json:"add_prefix_space"`
	UseRegex         *bool `json:"use_regex"`
}

// splitter cuts text into words by each of its patterns in turn.
type splitter struct {
	patterns []*regexp2.Regexp
	// byteLevel says that words are spelled in bytes, and dropsSpaces that white space is no word.
	byteLevel, dropsSpaces bool
}

const (
	bertPattern = `\s+|[\p{P}!-/:-@\[-\x60{-~]`
	gpt2Pattern = `'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`
)

func (s *splitter) addSplit(step split) (err error) {
	var pattern string
	switch {
	case step.Type == "Sequence":
		for _, part := range step.Pretokenizers {
			err = cmp.Or(err, s.addSplit(part))
		}
		return err
	case s.byteLevel:
		return unsupported("pre_tokenizer after ByteLevel", step.Type, "none")
	case step.Type == "BertPreTokenizer":
		pattern, s.dropsSpaces = bertPattern, true
	case step.Type == "Digits" && step.IndividualDigits:
		pattern = `\p{N}`
	case step.Type == "Split" && step.Behavior == "Isolated" && step.Pattern.Regex != "":
		pattern = step.Pattern.Regex
	case step.Type == "ByteLevel" && !step.AddPrefixSpace:
		if pattern, s.byteLevel = gpt2Pattern, true; step.UseRegex != nil && !*step.UseRegex {
			return nil
		}
	default:
		return unsupported("pre_tokenizer", cmp.Or(step.Type, "absent"),
			"BertPreTokenizer, Digits one by one, an Isolated Split by a Regex, or ByteLevel without add_prefix_space")
	}
	compiled, err := regexp2.Compile(pattern)
	if err != nil {
		return fmt.Errorf("the pre_tokenizer's pattern: %w", err)
	}
	s.patterns = append(s.patterns, compiled)
	return nil
}

func (s *splitter) split(text string) ([]string, error) {
	words := []string{text}
	for _, pattern := range s.patterns {
		var finer []string
		for _, word := range words {
			matches, err := pattern.FindAllStringIndex(word, -1)
			if err != nil {
				return nil, err
			}
			for piece := range pieces(word, matches) {
				if !s.dropsSpaces || strings.TrimSpace(piece) != "" {
					finer = append(finer, piece)
				}
			}
		}
		words = finer
	}
	return words, nil
}

// pieces yields the matches in a text and what lies between them, and whether each is a match.
func pieces(text string, matches [][]int) iter.Seq2[string, bool] {
	return func(yield func(string, bool) bool) {
		done := 0
		upTo := func(end int, isMatch bool) bool {
			piece := text[done:end]
			done = end
			return piece == "" || yield(piece, isMatch)
		}
		for _, match := range matches {
			if !upTo(match[0], false) || !upTo(match[1], true) {
				return
			}
		}
		upTo(len(text), false)
	}
}

// letters stands a visible character for each byte: its own in Latin-1, or else the next free one after those.
var letters = func() (table [256]rune) {
	free := rune(len(table))
	for b := range table {
		if table[b] = rune(b); b == ' ' || !unicode.IsPrint(rune(b)) {
			table[b] = free
			free++
		}
	}
	return table
}()

func spell(word string) string {
	spelled := make([]rune, len(word))
	for i := range spelled {
		spelled[i] = letters[word[i]]
	}
	return string(spelled)
}
