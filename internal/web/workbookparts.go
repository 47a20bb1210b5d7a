package web

const (
	ooxml     = "http://schemas.openxmlformats.org/"
	mainSpace = ooxml + "spreadsheetml/2006/main"
	linkSpace = ooxml + "officeDocument/2006/relationships"
	ooxmlType = "application/vnd.openxmlformats-officedocument.spreadsheetml."
)

// The XML of a workbook's parts. Those with verbs are formats.
const (
	contentTypes = `<Types xmlns="` + ooxml + `package/2006/content-types">` +
		`<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>` +
		`<Default Extension="xml" ContentType="application/xml"/>` +
		`<Override PartName="/xl/workbook.xml" ContentType="` + ooxmlType + `sheet.main+xml"/>` +
		`<Override PartName="/xl/styles.xml" ContentType="` + ooxmlType + `styles+xml"/>%s</Types>`
	sheetType = `<Override PartName="/xl/worksheets/sheet%d.xml" ContentType="` + ooxmlType + `worksheet+xml"/>`

	linksStart   = `<Relationships xmlns="` + ooxml + `package/2006/relationships">`
	packageLinks = linksStart + `<Relationship Id="book" Type="` + linkSpace + `/officeDocument"` +
		` Target="xl/workbook.xml"/></Relationships>`
	workbookLinks = linksStart + `<Relationship Id="styles" Type="` + linkSpace + `/styles" Target="styles.xml"/>%s</Relationships>`
	sheetLink     = `<Relationship Id="rId%[1]d" Type="` + linkSpace + `/worksheet" Target="worksheets/sheet%[1]d.xml"/>`

	workbookPart = `<workbook xmlns="` + mainSpace + `" xmlns:r="` + linkSpace + `">` +
		`<bookViews><workbookView/></bookViews><sheets>%s</sheets></workbook>`
	sheetEntry = `<sheet name="%[1]s" sheetId="%[2]d" r:id="rId%[2]d"/>`

	// The headings stay in view, and a text of many lines does not make its row higher.
	sheetStart = `<worksheet xmlns="` + mainSpace + `"><sheetViews><sheetView workbookViewId="0">` +
		`<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/></sheetView></sheetViews>` +
		`<sheetFormatPr defaultRowHeight="15" customHeight="1"/>` +
		`<cols><col min="1" max="%d" width="21" customWidth="1"/></cols><sheetData>`
	sheetEnd = `</sheetData></worksheet>`

	// The number format 49 keeps a text a text when someone edits its cell.
	stylesPart = `<styleSheet xmlns="` + mainSpace + `">` +
		`<numFmts count="1"><numFmt numFmtId="164" formatCode="yyyy\-mm\-dd\ hh:mm:ss"/></numFmts>` +
		`<fonts count="2"><font><sz val="11"/><name val="Calibri"/></font><font><b/><sz val="11"/><name val="Calibri"/></font></fonts>` +
		`<fills count="2"><fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill></fills>` +
		`<borders count="1"><border/></borders><cellStyleXfs count="1"><xf/></cellStyleXfs><cellXfs count="4"><xf xfId="0"/>` +
		`<xf xfId="0" numFmtId="49" applyNumberFormat="1" applyAlignment="1"><alignment vertical="top"/></xf>` +
		`<xf xfId="0" numFmtId="164" applyNumberFormat="1"/><xf xfId="0" fontId="1" applyFont="1"/></cellXfs>` +
		`<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>`
)

// The places of the styles in cellXfs.
const (
	textStyle = iota + 1
	timeStyle
	headingStyle
)
