package syntax

import (
	"regexp"
	"strings"
	"unicode/utf8"
)

type tokenKind uint8

const (
	endToken     tokenKind = iota
	wordToken              // a keyword or a name, in lower case
	quotedToken            // a name in double quotes
	literalToken           // a constant without a sign
	symbolToken
	badToken // its text says what is wrong
)

type token struct {
	kind       tokenKind
	literal    LiteralKind
	text       string
	start, end int // offsets in the source
}

var (
	uuidPattern     = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}`)
	durationPattern = regexp.MustCompile(`^(?i)(\d+(y|mo|ms|us|µs|ns|w|d|h|m|s))+`)
	isoPattern      = regexp.MustCompile(`^P(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d|\d+W|(\d+[YMD])+(T(\d+[HMS])+)?|T(\d+[HMS])+)\b`)
)

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }
func isHex(c byte) bool    { return isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'f' }
func isWord(c byte) bool   { return isLetter(c) || isDigit(c) || c == '_' }

// skip returns the first offset from i on whose byte is not in the class.
func skip(s string, i int, class func(byte) bool) int {
	for i < len(s) && class(s[i]) {
		i++
	}
	return i
}

// scan returns the first token at or after an offset.
func scan(source string, at int) token {
	for {
		at = skip(source, at, func(c byte) bool { return c == ' ' || c == '\t' || c == '\n' || c == '\r' })
		rest := source[at:]
		switch {
		case strings.HasPrefix(rest, "--"), strings.HasPrefix(rest, "//"):
			at = skip(source, at, func(c byte) bool { return c != '\n' && c != '\r' })
		case strings.HasPrefix(rest, "/*"):
			length := strings.Index(rest[2:], "*/")
			if length < 0 {
				return token{kind: badToken, text: "this comment has no closing */", start: at}
			}
			at += length + 4
		default:
			t := scanToken(rest)
			t.start, t.end = at, at+t.end
			return t
		}
	}
}

func scanToken(s string) token {
	if s == "" {
		return token{}
	}
	switch c := s[0]; {
	case len(s) >= 36 && s[8] == '-' && uuidPattern.MatchString(s[:36]):
		return literal(UUID, s[:36])
	case isDigit(c):
		return scanNumber(s)
	case isLetter(c):
		if c == 'P' && len(s) > 2 && (isDigit(s[1]) || isDigit(s[2])) {
			if iso := isoPattern.FindString(s); iso != "" {
				return literal(Duration, iso)
			}
		}
		end := skip(s, 0, isWord)
		return token{kind: wordToken, text: strings.ToLower(s[:end]), end: end}
	case c == '\'', c == '"':
		return scanQuoted(s)
	case strings.HasPrefix(s, "$$"):
		text, _, closed := strings.Cut(s[2:], "$$")
		if !closed {
			return token{kind: badToken, text: "this string has no closing $$"}
		}
		return token{kind: literalToken, literal: String, text: text, end: len(text) + 4}
	case len(s) > 1 && (s[1] == '=' && strings.IndexByte("<>!+-", c) >= 0 || s[:2] == ".."):
		return token{kind: symbolToken, text: s[:2], end: 2}
	default:
		_, size := utf8.DecodeRuneInString(s)
		return token{kind: symbolToken, text: s[:size], end: size}
	}
}

func literal(kind LiteralKind, text string) token {
	return token{kind: literalToken, literal: kind, text: text, end: len(text)}
}

func scanNumber(s string) token {
	if strings.HasPrefix(s, "0x") || strings.HasPrefix(s, "0X") {
		return literal(Hex, s[:skip(s, 2, isHex)])
	}
	kind, end := Integer, skip(s, 0, isDigit)
	if end < len(s) && (isLetter(s[end]) || s[end] >= utf8.RuneSelf) {
		if duration := durationPattern.FindString(s); duration != "" {
			return literal(Duration, duration)
		}
	}
	if strings.HasPrefix(s[end:], ".") && !strings.HasPrefix(s[end:], "..") {
		kind, end = Float, skip(s, end+1, isDigit)
	}
	if end+1 < len(s) && s[end]|0x20 == 'e' {
		digits := end + 1
		if s[digits] == '+' || s[digits] == '-' {
			digits++
		}
		if last := skip(s, digits, isDigit); last > digits {
			kind, end = Float, last
		}
	}
	return literal(kind, s[:end])
}

// scanQuoted reads a string or a name, in which a doubled quote stands for one.
func scanQuoted(s string) token {
	quote, end := s[:1], 0
	for strings.HasPrefix(s[end:], quote) {
		length := strings.Index(s[end+1:], quote)
		if length < 0 {
			return token{kind: badToken, text: "this " + quote + " is never closed"}
		}
		end += length + 2
	}
	text := strings.ReplaceAll(s[1:end-1], quote+quote, quote)
	switch {
	case quote == "'":
		return token{kind: literalToken, literal: String, text: text, end: end}
	case text == "":
		return token{kind: badToken, text: "a name cannot be empty"}
	default:
		return token{kind: quotedToken, text: text, end: end}
	}
}
