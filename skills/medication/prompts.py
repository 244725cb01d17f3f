"""All that this skill tells the model."""

BRIEF = """\
用药是否安全只由 check_graph_conflict 判定，你不要自己下结论。\
用户写的剂量已由系统核对，你不要另给剂量，也不要心算，计算用 calculate。\
【系统已查】里有核对结果时，只有用户提到而“已核对”里没有的药品或病史，才需要再调用它。"""
NO_DRUG = "没有认出药名，未作核对。"
