package gotest

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"slices"
	"strings"
)

// A source is a Go file that messages point into. go test prints t.Log and
// t.Error alike, so only the source can tell them apart. In doubt, as when the
// file cannot be read, a message counts as a failure.
type source struct {
	lines []string
	logs  map[int]bool // lines whose messages fail nothing
}

func (s *suite) source(file string) *source {
	if s.sources[file] == nil {
		data, _ := os.ReadFile(file)
		s.sources[file] = parseSource(data)
	}
	return s.sources[file]
}

func (s *source) line(number int) string {
	if number < 1 || number > len(s.lines) {
		return ""
	}
	return strings.TrimSpace(s.lines[number-1])
}

func parseSource(data []byte) *source {
	s := &source{lines: strings.Split(string(data), "\n"), logs: map[int]bool{}}
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "", data, parser.SkipObjectResolution)
	if err != nil {
		return s
	}
	lineOf := func(call *ast.CallExpr) int { return files.Position(call.Lparen).Line }
	var failing []int
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.CallExpr:
			if calls(node, "Log", "Logf", "Skip", "Skipf") {
				s.logs[lineOf(node)] = true
			} else if len(node.Args) > 0 && (calls(node, "Error", "Errorf", "Fatal", "Fatalf") || isT(node.Args[0])) {
				failing = append(failing, lineOf(node))
			}
		case *ast.BlockStmt: // t.Log followed by t.Fail is t.Error
			for i := 1; i < len(node.List); i++ {
				if before := callIn(node.List[i-1]); before != nil && calls(callIn(node.List[i]), "Fail", "FailNow") {
					failing = append(failing, lineOf(before))
				}
			}
		}
		return true
	})
	for _, line := range failing {
		delete(s.logs, line)
	}
	return s
}

func calls(call *ast.CallExpr, methods ...string) bool {
	if call == nil {
		return false
	}
	selector, ok := call.Fun.(*ast.SelectorExpr)
	return ok && slices.Contains(methods, selector.Sel.Name)
}

func callIn(statement ast.Stmt) *ast.CallExpr {
	if s, ok := statement.(*ast.ExprStmt); ok {
		call, _ := s.X.(*ast.CallExpr)
		return call
	}
	return nil
}

func isT(arg ast.Expr) bool {
	name, ok := arg.(*ast.Ident)
	return ok && (name.Name == "t" || name.Name == "tb")
}
