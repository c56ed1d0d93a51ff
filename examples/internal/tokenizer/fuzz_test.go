package tokenizer

import "testing"

const (
	wordPiece = `{"added_tokens": [{"id": 0, "content": "[CLS]", "special": true}],
		"normalizer": {"type": "BertNormalizer", "clean_text": true, "handle_chinese_chars": true, "lowercase": true},
		"pre_tokenizer": {"type": "BertPreTokenizer"},
		"post_processor": {"type": "TemplateProcessing", "single": [{"SpecialToken": {"id": "[CLS]"}}, {"Sequence": {"id": "A"}}],
			"special_tokens": {"[CLS]": {"ids": [0]}}},
		"model": {"type": "WordPiece", "unk_token": "?", "continuing_subword_prefix": "##", "max_input_chars_per_word": 9,
			"vocab": {"[CLS]": 0, "?": 1, "a": 2, "##b": 3}}}`
	bytePairs = `{"pre_tokenizer": {"type": "Sequence", "pretokenizers": [{"type": "Digits", "individual_digits": true},
			{"type": "Split", "pattern": {"Regex": "\\s+(?!\\S)|\\p{L}+"}, "behavior": "Isolated"}, {"type": "ByteLevel", "use_regex": true}]},
		"decoder": {"type": "ByteLevel"},
		"model": {"type": "BPE", "vocab": {"a": 0, "b": 1, "ab": 2, "Ġ": 3}, "merges": [["a", "b"]]}}`
)

func FuzzTokenizer(f *testing.F) {
	f.Add(wordPiece, "ab [CLS] é 猫")
	f.Add(bytePairs, "ab  12 ba")
	f.Fuzz(func(t *testing.T, file, text string) {
		var words Tokenizer
		if err := words.read([]byte(file)); err != nil {
			if file == wordPiece || file == bytePairs {
				t.Fatal(err)
			}
			return
		}
		ids, _ := words.Encode(text)
		// A character's compatibility form has at most 18.
		if words.Decode(ids...); len(ids) > 18*len(text) {
			t.Errorf("%q has %d tokens", text, len(ids))
		}
	})
}
