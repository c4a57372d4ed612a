"""One small alignment in every spelling that users bring."""

ROWS = {
    "Heron": "ACGTTGCAAGCTRACG",
    "Kingfisher": "ACGATGCA--CTGACG",
    "Wren_2": "ACCTTGNAAGCTGAYT",
}
A, B, C = ROWS.values()
FASTA = f">Heron\n{A}\n>Kingfisher\n{B}\n>Wren_2\n{C}\n"
BODY = f"Heron {A}\nKingfisher {B}\nWren_2 {C}\n"
DOTTED = f"Heron {A}\nKingfisher ...A....--..G...\nWren_2 ..C...N.....G.YT\n"
FIRST = f"Heron {A[:9]}\nKingfisher {B[:9]}\nWren_2 {C[:9]}\n"
SECOND = f"Heron {A[9:]}\nKingfisher {B[9:]}\nWren_2 {C[9:]}\n"
BARE = f"{A[9:]}\n{B[9:]}\n{C[9:]}\n"
WRAPPED = f"Heron {A[:9]}\n {A[9:]}\nKingfisher {B[:9]}\n {B[9:]}\nWren_2 {C[:9]}\n {C[9:]}\n"
OWN_LINE = f"Heron\n{A[:9]}\n{A[9:]}\nKingfisher\n{B[:9]}\n{B[9:]}\nWren_2\n{C[:9]}\n{C[9:]}\n"


def nexus(matrix, format="datatype=dna", taxa=3, sites=16):
    return (
        f"#NEXUS\nbegin data;\ndimensions ntax={taxa} nchar={sites};\nformat {format};\n"
        f"matrix\n{matrix};\nend;\n"
    )


SPELLINGS = {
    "fasta": FASTA,
    "fasta untidy": f"\n >Wren_2 \n{C[:5].lower()} {C[5:7]}\n\n{C[7:]}\n>Heron\t\n{A}\n"
    f"> Kingfisher\n{B}",
    "fasta rna": FASTA.replace("T", "U").replace("N", "?"),
    "fasta descriptions": FASTA.replace("Heron", "Heron grey, 5'->3'"),
    "fasta comments": ";made by hand\n" + FASTA.replace(">Wren_2\n", ">Wren_2\n;a remark\n"),
    "fasta joined files": FASTA.replace("\n>Wren", ">Wren"),
    "fasta dots as matches": "".join(">" + x.replace(" ", "\n") for x in DOTTED.splitlines(True)),
    "fasta dots as gaps": FASTA.replace("-", "."),
    "phylip relaxed": "3 16\n" + BODY,
    "phylip tabs": "\n\t3\t16\n" + BODY.replace(" ", "\t"),
    "phylip strict": f"3 16\nHeron     {A}\nKingfisher{B}\nWren_2    {C}\n",
    "phylip strict interleaved": f"3 16\nHeron     {A[:9]}\nKingfisher{B[:9]}\n"
    f"Wren_2    {C[:4]} {C[4:9]}\n\n{BARE}",
    "phylip interleaved": "3 16\n" + FIRST + BARE,
    "phylip repeated names": f"3 16\n{FIRST}\n{SECOND}",
    "phylip wrapped": "3 16\n" + WRAPPED,
    "phylip own line": "3 16\n" + OWN_LINE,
    "phylip dots": "3 16\n" + DOTTED,
    "phylip paml blocks": f"3 16 I\nHeron\nKingfisher\nWren_2\n1\n{A[:9]}\n{B[:9]}\n{C[:9]}\n"
    f"10\n{BARE}",
    "phylip paml gene lengths": f"3 16 GS\nG 2 10 6\n{BODY}\n// from a survey\nof birds\n",
    "phylip paml gene marks": f"3 16 G\nG 2\n11111111\n22222222\n{BODY}",
    "nexus": nexus(BODY),
    "nexus no datatype": nexus(BODY, "gap=-"),
    "nexus nucleotide": nexus(BODY, "DataType = Nucleotide interleave=no"),
    "nexus wrapped": nexus(WRAPPED),
    "nexus own line": nexus(OWN_LINE),
    "nexus one line": nexus(BODY).replace("\n", " "),
    "nexus interleaved": nexus(f"[1]\n{FIRST}\n[10]\n{SECOND}", "interleave datatype=dna"),
    "nexus undeclared interleave": nexus(FIRST + SECOND),
    "nexus matchchar": nexus(DOTTED.replace(".", "!"), "datatype=dna matchchar=!"),
    "nexus own symbols": nexus(BODY.replace("-", "~").replace("N", "z"), "gap=~ missing=Z"),
    "nexus sets": nexus(BODY.replace("R", "{G A}").replace("Y", "(c,t)").replace("N", "{ACGT}")),
    "nexus wrapped sets": nexus(WRAPPED.replace("R", "{A G}")),
    "nexus equate": nexus(BODY.replace("R", "1"), 'datatype=dna equate="1={A G} u=T"'),
    "nexus comments in rows": nexus(BODY.replace("TGCA", "TG[it's; [so]\nhere]CA")),
    "nexus no matrix semicolon": nexus(BODY).replace("\n;", "\n"),
    "nexus many blocks": "#nexus [x]\nBEGIN TAXA; TITLE 'a;b'; DIMENSIONS NTAX = 3;\n"
    "TAXLABELS Heron Kingfisher Wren_2; END;\nBEGIN CHARACTERS; LINK TAXA = 'a;b';\n"
    f"DIMENSIONS NCHAR = 16; FORMAT DATATYPE = DNA;\nMATRIX\n{BODY};\nEND;\n"
    "BEGIN DISTANCES; FORMAT NOLABELS; MATRIX 0 1 0 2 2 0; END;\nbegin mrbayes; lset nst=6;",
    "clustal": f"CLUSTAL W (1.8)\n\n{FIRST}      ** ***\n\n{SECOND}      *:.\n",
    "clustal counts": "MUSCLE (3.8) multiple sequence alignment\n\n" + BODY.replace("\n", " 16\n"),
    "stockholm": f"# STOCKHOLM 1.0\n#=GF ID birds\n{FIRST}#=GC RF xxxxxxxxx\n\n"
    f"{SECOND.replace('-', '.')}//\n",
}
