package cpu

import "testing"

func TestAnotherCallEmptiesTheShelf(t *testing.T) {
	var s shelf
	keys := shelfLabel{first: 128, end: 256}
	if s.claim(1, 1, keys) || !s.claim(1, 1, keys) {
		t.Error("a slot does not hold just what was put there")
	}
	if s.claim(2, 0, shelfLabel{end: 128}) || s.claim(1, 1, keys) {
		t.Error("a slot is trusted after another call has used the shelf")
	}
}
