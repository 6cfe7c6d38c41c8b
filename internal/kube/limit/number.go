package limit

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"

	"k8s.io/apimachinery/pkg/api/resource"
)

const (
	exponentDigits = 4
	numberDigits   = 1000
)

var errNumber = fmt.Errorf("a quantity has more than %d digits, or more than %d in its exponent", numberDigits, exponentDigits)

// Explosive is true of a text with a word that, as a quantity, would take minutes to work out.
func Explosive(text []byte) bool {
	for range explosives(text) {
		return true
	}
	return false
}

// Quantities fails if JSON has such a word where a quantity belongs. Elsewhere it is harmless: 1e23456 may be a commit.
// decode is called only if there is such a word, with a copy in which that is no quantity at all.
func Quantities(text []byte, decode func([]byte) error) error {
	var defused []byte
	for from, to := range explosives(text) {
		if defused == nil {
			defused = bytes.Clone(text)
		}
		copy(defused[from:to], bytes.Repeat([]byte("x"), to-from))
	}
	if defused == nil {
		return nil
	}
	// Any other failure counts too, since a decoder that stops at it may not have come to the word.
	var unquoted *json.SyntaxError
	err := decode(defused)
	wasQuantity := errors.Is(err, resource.ErrFormatWrong) || errors.Is(err, resource.ErrSuffix)
	wasBareNumber := err != nil && errors.As(json.Unmarshal(defused, new(struct{})), &unquoted)
	if wasQuantity || wasBareNumber {
		return errNumber
	}
	return err
}

func digit(c byte) bool { return c-'0' < 10 }

// explosives yields where each such word begins and ends. Every object of a dump passes here, so it uses no expression.
func explosives(text []byte) iter.Seq2[int, int] {
	return func(yield func(from, to int) bool) {
		// The part that gives one away has five digits in a row, so one of every five bytes is a digit of it.
		for i := exponentDigits; i < len(text); i += exponentDigits + 1 {
			if !digit(text[i]) {
				continue
			}
			from, to := i, i
			for from > 0 && digit(text[from-1]) {
				from--
			}
			for to < len(text) && digit(text[to]) {
				to++
			}
			i = to - 1
			isLongExponent := to-from > exponentDigits && exponent(text[:from]) && !inWord(text[to:])
			if (to-from > numberDigits || isLongExponent) && !yield(from, to) {
				return
			}
		}
	}
}

// exponent is true of a text that ends with a word like 1.5e-.
func exponent(before []byte) bool {
	if n := len(before); n > 0 && (before[n-1] == '+' || before[n-1] == '-') {
		before = before[:n-1]
	}
	n := len(before) - 1
	if n < 0 || before[n]|0x20 != 'e' {
		return false
	}
	for n > 0 && (digit(before[n-1]) || before[n-1] == '.' || before[n-1] == '+' || before[n-1] == '-') {
		n--
	}
	return n == 0 || !inWord(before[n-1:])
}

func inWord(text []byte) bool { return len(text) > 0 && ((text[0]|0x20)-'a' < 26 || text[0] == '-') }
