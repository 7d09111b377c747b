package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io"
	"strings"
)

// constantsIn writes a section for each group of constants whose comment starts with a heading.
func constantsIn(files ...string) page {
	return func(w io.Writer) error {
		for _, file := range files {
			parsed, err := parser.ParseFile(token.NewFileSet(), file, nil, parser.ParseComments)
			if err != nil {
				return err
			}
			for _, declaration := range parsed.Decls {
				group, isGroup := declaration.(*ast.GenDecl)
				if !isGroup || group.Tok != token.CONST || !strings.HasPrefix(group.Doc.Text(), "# ") {
					continue
				}
				if err := writeSection(w, group); err != nil {
					return fmt.Errorf("%s: %w", file, err)
				}
			}
		}
		return nil
	}
}

// writeSection lists each constant's comment, with its value in place of its name.
func writeSection(w io.Writer, group *ast.GenDecl) error {
	fmt.Fprintf(w, "\n#%s\n", group.Doc.Text())
	for _, spec := range group.Specs {
		constant := spec.(*ast.ValueSpec)
		name := constant.Names[0].Name
		meaning, isExplained := strings.CutPrefix(constant.Doc.Text(), name+" ")
		value, isLiteral := constant.Values[0].(*ast.BasicLit)
		if !isExplained || !isLiteral {
			return fmt.Errorf("%s needs a literal value, and a comment that starts with its name", name)
		}
		fmt.Fprintf(w, "- `%s` %s\n", strings.Trim(value.Value, `"`), strings.Join(strings.Fields(meaning), " "))
	}
	return nil
}
