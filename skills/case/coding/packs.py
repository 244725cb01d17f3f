"""The `icd` and `drg` packs."""

from urllib.parse import quote

from engine.files.packs import PackKind
from skills.case.coding import drg_pack, icd_pack

OPENDRG = "https://raw.githubusercontent.com/OpenDRG/DRG_Datas/164c3f6cf898c2a5a2950513a5a7f658fe23f932/ICD/dataset"
ICD_FILES = [
    "ICD10医保版v2.0.dat",
    "ICD10医保版v2.0灰码.dat",
    "ICD10国临版v2.0.dat",
    "ICD10国临版v2.0对照医保版v2.0.dat",
    "ICD9CM3医保版v2.0.dat",
    "ICD9CM3医保版v2.0灰码.dat",
]

ICD = PackKind(
    "icd",
    "医保版 ICD-10 和 ICD-9-CM-3",
    icd_pack.convert,
    licence="医保版编码由国家医疗保障局发布。fetch 下载的是 OpenDRG 的转录（Apache-2.0），未与官方文件核对。",
    urls=[f"{OPENDRG}/{quote(name)}" for name in ICD_FILES],
)
DRG = PackKind("drg", "CHS-DRG 分组方案", drg_pack.convert)
KINDS = [ICD, DRG]
