package kubelet

import (
	"bytes"
	"math"
	"slices"
	"strconv"
)

// A float64 holds every whole number of exactDigits digits, and every power of
// ten up to exactPower. The product or quotient of two such is rounded once, and so correctly.
const exactDigits, exactPower = 15, 22

// cutFloat reads a Prometheus float that ends at a space or with text. The space is left in rest.
func cutFloat(text []byte) (value float64, rest []byte, ok bool) {
	if value, rest, ok := cutShortFloat(text); ok && (len(rest) == 0 || rest[0] == ' ') {
		return value, rest, true
	}
	end := bytes.IndexByte(text, ' ')
	if end < 0 {
		end = len(text)
	}
	value, err := strconv.ParseFloat(string(text[:end]), 64)
	// Go's floats may be hexadecimal or have underscores, and Prometheus's may not.
	return value, text[end:], err == nil && !slices.ContainsFunc(text[:end], onlyInGoFloats)
}

func onlyInGoFloats(c byte) bool { return c == 'p' || c == 'P' || c == '_' }

// cutShortFloat reads 12, 1.25 or 1.25e+07, if that takes only exact arithmetic.
func cutShortFloat(text []byte) (value float64, rest []byte, ok bool) {
	mantissa, digits, rest := cutDigits(0, text)
	var decimals, power int
	if len(rest) > 0 && rest[0] == '.' {
		mantissa, decimals, rest = cutDigits(mantissa, rest[1:])
	}
	if len(rest) >= 4 && rest[0] == 'e' && rest[1] == '+' && isDigit(rest[2]) && isDigit(rest[3]) {
		power, rest = int(rest[2]-'0')*10+int(rest[3]-'0'), rest[4:]
	}
	power -= decimals
	switch {
	case digits == 0 || digits+decimals > exactDigits || power > exactPower:
		return 0, nil, false
	case power < 0:
		return float64(mantissa) / math.Pow10(-power), rest, true
	default:
		return float64(mantissa) * math.Pow10(power), rest, true
	}
}

// parseInteger is strconv.ParseInt for base 10 and 64 bits.
func parseInteger(text []byte) (int64, bool) {
	const safeDigits = 18
	if value, digits, rest := cutDigits(0, text); len(rest) == 0 && 0 < digits && digits <= safeDigits {
		return value, true
	}
	value, err := strconv.ParseInt(string(text), 10, 64)
	return value, err == nil
}

// cutDigits appends the leading digits of text to those of value, which wraps if they are many.
func cutDigits(value int64, text []byte) (_ int64, digits int, rest []byte) {
	for ; digits < len(text) && isDigit(text[digits]); digits++ {
		value = value*10 + int64(text[digits]-'0')
	}
	return value, digits, text[digits:]
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
