import pytest

from engine.errors import UserError
from engine.files.tables import decode, write_workbook
from engine.people.roster import read_roster
from engine.people.staff import Scope

CLEAN = "id,name,role,study,sites\nli,李娜,crc,S1,01;02\nli,李娜,admin,,\nzhang,张伟,pi,S1,\n"
TYPED = "人员名单\n\n账号;姓名;角色;研究;中心\n\nli;李娜;CRC;S1;01、02\nLI;李娜;管理员;;\nzhang; 张伟 ;PI;S1;\n;;;;"


def test_import_list_and_remove(xinglin, config_file, tmp_path):
    (tmp_path / "staff.csv").write_text(CLEAN)
    config = ("--config", config_file())
    assert "2 people" in xinglin("staff", "import", tmp_path / "staff.csv", *config).stdout
    xinglin("staff", "remove", "ZHANG", *config)
    assert xinglin("staff", "list", *config).stdout == "li\t李娜\tcrc S1 01,02; admin\n"
    assert "zhang" in xinglin("staff", "remove", "zhang", *config, ok=False).stderr


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("gbk"),
        CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        TYPED.encode("utf-8-sig"),
        CLEAN.replace("01;02", "01.0;02").replace("张伟", "张伟\0\0").encode(),
        write_workbook({"名单": [line.split(",") for line in CLEAN.splitlines()]}),
    ],
    ids=["gbk", "tabs in utf-16", "typed by hand", "exported", "excel"],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, content):
    (tmp_path / "clean.csv").write_text(CLEAN)
    (tmp_path / "saved").write_bytes(content)
    assert read_roster(tmp_path / "saved") == read_roster(tmp_path / "clean.csv")


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("@all,全体,doctor,,", "账号"),
        ("a|b,甲,doctor,,", "账号"),
        ("wang,王,boss,,", "角色"),
        ("wang,,doctor,,", "姓名"),
        ("li,另一人,doctor,,", "李娜"),
        ("wang,王,crc,,01", "研究"),
        ("wang,王,crc,S1", "全部"),
        ("wang,王,cra,S1,", "全部"),
        ("wang,王,crc,S1,01,02", "引号"),
        ('wang,"王,doctor,,', "没有成对"),
        ('wang,"王,doctor,,\nzhao,"赵,甲",doctor,,', "没有成对"),
        ('wang,"王,doctor,,\nzhao,赵",doctor,,', "没有成对"),
    ],
)
def test_a_bad_row_is_named(tmp_path, row, cause):
    (tmp_path / "staff.csv").write_text(CLEAN + row)
    with pytest.raises(UserError, match=f"第5行.*{cause}"):
        read_roster(tmp_path / "staff.csv")


def test_accents_and_quotes_that_are_meant_are_kept(tmp_path):
    assert decode("a,Boë Börô-Façtôdö".encode(), "") == "a,Boë Börô-Façtôdö"
    rows = ['b,"王\n芳" ,doctor', 'c,"小"李,doctor']
    (tmp_path / "staff.csv").write_text("\n".join(["id,name,role", *rows]))
    assert [p.name for p in read_roster(tmp_path / "staff.csv")] == ["王 芳", "小李"]


def test_a_misspelt_sites_column_does_not_open_every_site(tmp_path):
    (tmp_path / "staff.csv").write_text(CLEAN.replace("sites", "centre"))
    with pytest.raises(UserError, match="centre"):
        read_roster(tmp_path / "staff.csv")


def test_rights_follow_roles_and_sites(tmp_path):
    (tmp_path / "staff.csv").write_text("id,name,role,study,sites\na,甲,cra,S1,1\nb,乙,admin,S1,\nc,丙,pi,S1,\n")
    cra, admin, pi = read_roster(tmp_path / "staff.csv")
    assert cra.may_see(Scope("S1", "01")) and not cra.may_record(Scope("S1", "01"))
    assert not any(cra.may_see(scope) for scope in (Scope("S1", "10"), Scope("S1"), Scope("S2", "01")))
    assert not admin.may_see(Scope("S1", "01"))
    assert pi.may_record(Scope("S1", "02")) and pi.may_see(Scope("S1"))
